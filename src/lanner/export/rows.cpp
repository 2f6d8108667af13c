#include "lanner/export/rows.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "lanner/models/dense.h"

namespace lanner::exporting {
namespace {

/// One axis of the masks' maps. Both are [K, 1], in canvas pixels.
struct MapAxis {
  int64_t cells;
  Tensor origin;
  Tensor cell_size;
};

MapAxis map_axis(const Tensor& maps, const Tensor& frames, int64_t axis) {
  const int64_t cells = maps.size(2 - axis);
  const Tensor origin = frames.narrow(1, axis, 1);
  return {cells, origin, (frames.narrow(1, axis + 2, 1) - origin) / cells};
}

/// peaks: [K, cells], each line's highest probability -> where they first and last pass a half, each [K].
std::pair<Tensor, Tensor> outline_along(const MapAxis& axis, const Tensor& peaks) {
  const Tensor padded = at::constant_pad_nd(peaks, {1, 1});
  const Tensor before = padded.narrow(1, 0, axis.cells + 1);
  const Tensor after = padded.narrow(1, 1, axis.cells + 1);
  const Tensor passes = (after.gt(0.5).to(at::kFloat) - before.gt(0.5).to(at::kFloat)).abs();
  const Tensor places =
      (before - 0.5).abs() / (after - before).abs().clamp_min(1e-6) + (at::arange(axis.cells + 1, at::kFloat) - 0.5);
  const auto on_canvas = [&](const Tensor& cells) { return (cells * axis.cell_size + axis.origin).select(1, 0); };
  return {on_canvas(((axis.cells - places) * passes).amax(1, true).neg() + axis.cells),
          on_canvas((places * passes).amax(1, true))};
}

/// The bilinear weights [K, side, cells] of `side` samples from `low` to `high`, which are [K, 1].
Tensor sampling_along(const MapAxis& axis, const Tensor& low, const Tensor& high, int64_t side) {
  const Tensor places = low + (high - low) * ((at::arange(side, at::kFloat) + 0.5) / side);
  const Tensor cells = ((places - axis.origin) / axis.cell_size - 0.5).clamp(0, axis.cells - 1);
  return ((cells.unsqueeze(2) - at::arange(axis.cells, at::kFloat)).abs().neg() + 1).relu();
}

}  // namespace

Rows padded_rows(const Detections& detections, const ImageBatch& images, const RowOptions& options) {
  const int64_t count = std::min(detections.scores.size(1), options.most > 0 ? options.most : INT64_MAX);
  const auto first = [&](const Tensor& values) { return values[0].narrow(0, 0, count); };
  Rows rows{first(detections.boxes), first(detections.class_indices), first(detections.scores)};
  const MaskSource& masks = detections.masks;
  if (!masks.maps) return rows;
  rows.masks = masks.maps(0, 0, count);
  if (masks.frames.is_same(detections.boxes)) return rows;

  const MapAxis across = map_axis(rows.masks, first(masks.frames), 0);
  const MapAxis down = map_axis(rows.masks, first(masks.frames), 1);
  if (masks.gives_boxes) {
    const auto [left, right] = outline_along(across, rows.masks.amax(1));
    const auto [top, bottom] = outline_along(down, rows.masks.amax(2));
    rows.boxes = clip_boxes(at::stack({left, top, right, bottom}, 1).unsqueeze(0), images.extents)[0];
  }
  const std::vector<Tensor> corners = rows.boxes.split(1, 1);
  rows.masks = sampling_along(down, corners[1], corners[3], options.mask_side)
                   .bmm(rows.masks)
                   .bmm(sampling_along(across, corners[0], corners[2], options.mask_side).movedim(1, 2))
                   .clamp_max(1);
  return rows;
}

Rows used_rows(const Detections& detections, const ImageBatch& images, const RowOptions& options, Size size) {
  const auto used = std::min(detections.counts[0].item<int64_t>(), options.most > 0 ? options.most : INT64_MAX);
  Rows rows = padded_rows(detections, images, {std::max<int64_t>(used, 1), options.mask_side});
  for (Tensor* values : {&rows.boxes, &rows.labels, &rows.scores, &rows.masks}) {
    if (values->defined()) *values = values->narrow(0, 0, used);
  }
  const Tensor sides = upload<float>({static_cast<float>(size.width), static_cast<float>(size.height)}, at::kCPU);
  rows.boxes = rows.boxes * (sides / images.extents[0]).repeat(2);
  return rows;
}

ImageBatch batch_of(const cv::Mat& picture, Size canvas) {
  const Tensor pixels = at::zeros({1, canvas.height, canvas.width, 3}, at::kByte);
  picture.copyTo(cv::Mat(canvas.height, canvas.width, CV_8UC3, pixels.data_ptr())(cv::Rect({}, picture.size())));
  return {pixels,
          upload<float>({static_cast<float>(picture.cols), static_cast<float>(picture.rows)}, at::kCPU, {1, 2})};
}

}  // namespace lanner::exporting
