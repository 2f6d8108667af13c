#include "lanner/export/rows.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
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

/// lines: [K, lines, cells], along the axis -> where any of them first and last passes a half, each [K].
std::pair<Tensor, Tensor> outline_along(const MapAxis& axis, const Tensor& lines) {
  const Tensor padded = at::constant_pad_nd(lines, {1, 1}) - 0.5;
  const Tensor before = padded.narrow(2, 0, axis.cells + 1);
  const Tensor after = padded.narrow(2, 1, axis.cells + 1);
  const Tensor passes = (before * after).lt(0).to(at::kFloat);
  const Tensor places =
      before.abs() / (after - before).abs().clamp_min(1e-6) + (at::arange(axis.cells + 1, at::kFloat) - 0.5);
  const auto furthest = [&](const Tensor& distances) { return (distances * passes).amax({1, 2}).unsqueeze(1); };
  const auto on_canvas = [&](const Tensor& cells) { return (cells * axis.cell_size + axis.origin).select(1, 0); };
  return {on_canvas(furthest(places.neg() + axis.cells).neg() + axis.cells), on_canvas(furthest(places))};
}

/// The bilinear weights [K, samples, cells] of samples at `places`, [K, samples] on the canvas.
Tensor weights_at(const MapAxis& axis, const Tensor& places) {
  const Tensor cells = ((places - axis.origin) / axis.cell_size - 0.5).clamp(0, axis.cells - 1);
  return ((cells.unsqueeze(2) - at::arange(axis.cells, at::kFloat)).abs().neg() + 1).relu();
}

/// Those of `side` samples from `low` to `high`, which are [K, 1].
Tensor sampling_along(const MapAxis& axis, const Tensor& low, const Tensor& high, int64_t side) {
  return weights_at(axis, low + (high - low) * ((at::arange(side, at::kFloat) + 0.5) / side));
}

/// Those of the image's pixels on either side of each cell's middle. A pasted mask reaches furthest in one of them.
/// extent, image_from_canvas: [1].
Tensor pixels_beside_cells(const MapAxis& axis, const Tensor& extent, const Tensor& image_from_canvas) {
  const Tensor middles = (at::arange(axis.cells, at::kFloat) + 0.5) * axis.cell_size + axis.origin;
  const Tensor before = (middles * image_from_canvas - 0.5).floor();
  const Tensor pixels = at::cat({before, before + 1}, 1).relu().minimum(extent * image_from_canvas - 1);
  return weights_at(axis, (pixels + 0.5) / image_from_canvas);
}

}  // namespace

Rows padded_rows(const Detections& detections, const ImageBatch& images, const Tensor& image_from_canvas,
                 const RowOptions& options) {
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
    const auto pixels_of = [&](const MapAxis& axis, int64_t index) {
      return pixels_beside_cells(axis, images.extents[0].narrow(0, index, 1), image_from_canvas.narrow(0, index, 1));
    };
    const auto [left, right] = outline_along(across, pixels_of(down, 1).bmm(rows.masks));
    const auto [top, bottom] = outline_along(down, pixels_of(across, 0).bmm(rows.masks.movedim(1, 2)));
    // Around whole pixels of the image, as a pasted mask's box is.
    const Tensor outlines =
        (at::stack({left, top, right, bottom}, 1) * image_from_canvas + 0.5).floor() / image_from_canvas;
    rows.boxes = clip_boxes(outlines.unsqueeze(0), images.extents)[0];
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
  const Tensor sides = upload<float>({static_cast<float>(size.width), static_cast<float>(size.height)}, at::kCPU);
  const Tensor image_from_canvas = (sides / images.extents[0]).repeat(2);
  Rows rows = padded_rows(detections, images, image_from_canvas, {std::max<int64_t>(used, 1), options.mask_side});
  for (Tensor* values : {&rows.boxes, &rows.labels, &rows.scores, &rows.masks}) {
    if (values->defined()) *values = values->narrow(0, 0, used);
  }
  rows.boxes = rows.boxes * image_from_canvas;
  return rows;
}

ImageBatch batch_of(const cv::Mat& picture, Size canvas) {
  const Tensor pixels = at::zeros({1, canvas.height, canvas.width, 3}, at::kByte);
  picture.copyTo(cv::Mat(canvas.height, canvas.width, CV_8UC3, pixels.data_ptr())(cv::Rect({}, picture.size())));
  return {pixels,
          upload<float>({static_cast<float>(picture.cols), static_cast<float>(picture.rows)}, at::kCPU, {1, 2})};
}

}  // namespace lanner::exporting
