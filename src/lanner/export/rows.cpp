#include "lanner/export/rows.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <numbers>

#include "lanner/ops/oriented.h"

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

/// The bilinear weights [K, samples, cells] of samples at `places`, [K, samples] on the canvas.
Tensor weights_at(const MapAxis& axis, const Tensor& places) {
  const Tensor cells = ((places - axis.origin) / axis.cell_size - 0.5).clamp(0, axis.cells - 1);
  return ((cells.unsqueeze(2) - at::arange(axis.cells, at::kFloat)).abs().neg() + 1).relu();
}

/// Those of `side` samples from `low` to `high`, which are [K, 1].
Tensor sampling_along(const MapAxis& axis, const Tensor& low, const Tensor& high, int64_t side) {
  return weights_at(axis, low + (high - low) * ((at::arange(side, at::kFloat) + 0.5) / side));
}

/// The image's first and last pixel in each gap between the middles of two cells, each [K, cells + 1], with their
/// weights. A pasted mask is linear across a gap, so these pixels decide how far it reaches.
struct Gaps {
  Tensor first;
  Tensor last;
  Tensor first_weights;
  Tensor last_weights;
};

/// extent, image_from_canvas: [1].
Gaps gaps_along(const MapAxis& axis, const Tensor& extent, const Tensor& image_from_canvas) {
  const Tensor middles = (at::arange(axis.cells + 2, at::kFloat) - 0.5) * axis.cell_size + axis.origin;
  const Tensor before = (middles * image_from_canvas - 0.5).floor();
  const Tensor final_pixel = (extent * image_from_canvas - 0.5).floor();
  const Tensor first = (before.narrow(1, 0, axis.cells + 1) + 1).relu().minimum(final_pixel);
  const Tensor last = before.narrow(1, 1, axis.cells + 1).relu().minimum(final_pixel);
  return {first, last, weights_at(axis, (first + 0.5) / image_from_canvas),
          weights_at(axis, (last + 0.5) / image_from_canvas)};
}

/// maps: [K, cells `across`, cells `along`] -> the first pixel of each pasted mask, and the one past its last, each
/// [K]. For an empty mask, the second is the smaller.
std::pair<Tensor, Tensor> outline_along(const Gaps& along, const Gaps& across, const Tensor& maps) {
  constexpr double far = 65504;  // fp16's greatest number, and past the side of any JPEG
  constexpr double least_rise = 0x1p-14;
  const Tensor lines = at::cat({across.first_weights, across.last_weights}, 1).bmm(maps) - 0.5;
  const Tensor at_first = lines.bmm(along.first_weights.movedim(1, 2));
  const Tensor at_last = lines.bmm(along.last_weights.movedim(1, 2));
  // The greatest of `ends`, each less the whole pixels from that end of its gap to where some line is positive.
  const auto furthest = [&](const Tensor& ends, const Tensor& start, const Tensor& end) {
    const Tensor share = (start.clamp_max(0) / (end - start).clamp_min(least_rise)).amax(1);
    const Tensor steps = (share.clamp_min(-1) * (along.last - along.first)).floor();
    return (ends + steps).masked_fill(share.gt(-1).logical_not(), -far).amax(1);
  };
  return {furthest(along.first.neg(), at_first, at_last).neg(), furthest(along.last, at_last, at_first) + 1};
}

/// The twin of an Affine times an OrientedBox. boxes: [K, 5]; scales: [2].
Tensor obb_rows(const Tensor& boxes, const Tensor& scales) {
  constexpr double quarter_turn = std::numbers::pi / 2;
  const auto parts = boxes.split(1, 1);
  const Tensor radians = parts[4] + parts[3].gt(parts[2]).to(at::kFloat) * quarter_turn;
  const Tensor side = at::cat({radians.cos(), radians.sin()}, 1) * scales;
  const Tensor stretch = side.square().sum(1, true).sqrt();
  const Tensor along = parts[2].maximum(parts[3]) * stretch;
  const Tensor across = parts[2].minimum(parts[3]) * (scales.narrow(0, 0, 1) / stretch * scales.narrow(0, 1, 1));
  const Tensor degrees = angle_of(side) * (90 / quarter_turn) + across.gt(along).to(at::kFloat) * 90;
  return at::cat({boxes.narrow(1, 0, 2) * scales, along.maximum(across), along.minimum(across),
                  (degrees - (degrees / 180 + 0.5).floor() * 180).clamp(-90, 89.9999)},
                 1);
}

}  // namespace

OrientedBox obb_at(const Tensor& obb, int64_t row) {
  OrientedBox box = oriented_box_at(download(obb[row]), 0);
  box.radians *= std::numbers::pi_v<float> / 180;
  return box;
}

Rows padded_rows(const Detections& detections, const ImageBatch& images, const Tensor& image_from_canvas,
                 const RowOptions& options, int64_t image) {
  const int64_t count = std::min(detections.scores.size(1), options.most > 0 ? options.most : INT64_MAX);
  const auto first = [&](const Tensor& values) { return values[image].narrow(0, 0, count); };
  Rows rows{first(detections.boxes), first(detections.class_indices), first(detections.scores)};
  if (detections.oriented.defined()) rows.obb = obb_rows(first(detections.oriented), image_from_canvas.narrow(0, 0, 2));
  if (detections.keypoints) {
    const auto parts = detections.keypoints(image, rows_from(0, count)).split(2, 2);
    rows.keypoints =
        at::cat({parts[0].relu().minimum(images.extents[image]) * image_from_canvas.narrow(0, 0, 2), parts[1]}, 2);
  }
  const MaskSource& masks = detections.masks;
  if (!masks.maps) return rows;
  rows.masks = masks.maps(image, rows_from(0, count));
  if (masks.frames.is_same(detections.boxes)) return rows;

  const MapAxis across = map_axis(rows.masks, first(masks.frames), 0);
  const MapAxis down = map_axis(rows.masks, first(masks.frames), 1);
  if (masks.gives_boxes) {
    const Gaps columns = gaps_along(across, images.extents[image].narrow(0, 0, 1), image_from_canvas.narrow(0, 0, 1));
    const Gaps lines = gaps_along(down, images.extents[image].narrow(0, 1, 1), image_from_canvas.narrow(0, 1, 1));
    const auto [left, right] = outline_along(columns, lines, rows.masks);
    const auto [top, bottom] = outline_along(lines, columns, rows.masks.movedim(1, 2));
    const Tensor is_empty = left.ge(right).unsqueeze(1);
    rows.boxes = (at::stack({left, top, right, bottom}, 1) / image_from_canvas).masked_fill(is_empty, 0) +
                 rows.boxes * is_empty.to(at::kFloat);
  }
  const std::vector<Tensor> corners = rows.boxes.split(1, 1);
  rows.masks = sampling_along(down, corners[1], corners[3], options.mask_side)
                   .bmm(rows.masks)
                   .bmm(sampling_along(across, corners[0], corners[2], options.mask_side).movedim(1, 2));
  rows.masks = masks.are_logits ? rows.masks.sigmoid() : rows.masks.clamp_max(1);
  return rows;
}

Rows used_rows(const Detections& detections, const ImageBatch& images, const RowOptions& options, Size size) {
  const auto used = std::min(detections.counts[0].item<int64_t>(), options.most > 0 ? options.most : INT64_MAX);
  const Tensor sides = upload<float>({static_cast<float>(size.width), static_cast<float>(size.height)}, at::kCPU);
  const Tensor image_from_canvas = (sides / images.extents[0]).repeat(2);
  Rows rows = padded_rows(detections, images, image_from_canvas, {std::max<int64_t>(used, 1), options.mask_side});
  for (Tensor* values : {&rows.boxes, &rows.labels, &rows.scores, &rows.masks, &rows.keypoints, &rows.obb}) {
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
