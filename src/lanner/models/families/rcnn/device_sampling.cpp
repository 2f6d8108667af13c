#include "lanner/models/families/rcnn/device_sampling.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/where.h>

#include <bit>

#include "lanner/geometry/rle.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/draws.h"

namespace lanner::rcnn {
namespace {

/// Objects are padded to a multiple of this, so that most steps have the same shapes.
constexpr int64_t object_multiple = 32;

std::vector<const Scene*> scenes_of(std::span<const RcnnTargets* const> targets) {
  std::vector<const Scene*> scenes;
  for (const RcnnTargets* own : targets) scenes.push_back(&own->scene);
  return scenes;
}

std::vector<Random> streams_of(std::span<const RcnnTargets* const> targets, std::string_view purpose) {
  std::vector<Random> streams;
  for (const RcnnTargets* own : targets) streams.push_back(own->scene.random(purpose));
  return streams;
}

/// Whether most of each box lies in one of its image's crowds.
Tensor in_a_crowd(const Tensor& boxes, std::span<const RcnnTargets* const> targets) {
  int64_t most = 0;
  for (const RcnnTargets* own : targets) most = std::max(most, std::ssize(own->scene.crowds));
  most = (most / object_multiple + 1) * object_multiple;
  std::vector<Box> crowds;
  for (const RcnnTargets* own : targets) {
    crowds.insert(crowds.end(), own->scene.crowds.begin(), own->scene.crowds.end());
    crowds.resize(crowds.size() + most - own->scene.crowds.size());
  }
  return shared_areas(boxes, upload_boxes(crowds, boxes.device()).view({-1, most, 4})).amax(2).gt(areas_of(boxes) / 2);
}

/// A batch's masks, as runs that each lie within one column.
struct ColumnRuns {
  static constexpr int64_t at_once = 2048;

  Tensor runs;       ///< int64 [runs, 3]: the column, and the rows at which it begins and ends
  Tensor by_object;  ///< int64 [N, G, 4]: its first run, how many it has, and its mask's width and height
  int64_t most = 1;  ///< of one object

  ColumnRuns(std::span<const RcnnTargets* const> targets, Device device) {
    int64_t objects = 0;
    for (const RcnnTargets* own : targets) objects = std::max(objects, std::ssize(own->scene.objects));
    objects = (objects / object_multiple + 1) * object_multiple;
    std::vector<int64_t> all, table;
    for (const RcnnTargets* own : targets) {
      for (int64_t object = 0; object < objects; ++object) {
        const Rle* mask = object < std::ssize(own->scene.objects) ? own->scene.mask_of(object) : nullptr;
        const int64_t first = std::ssize(all) / 3;
        const Size size = mask != nullptr ? mask->size : Size{1, 1};
        for (const auto [begin, end] : mask != nullptr ? rle_spans(*mask) : std::vector<PixelSpan>()) {
          for (int64_t top = begin / size.height * size.height; top < end; top += size.height)
            all.insert(all.end(), {top / size.height, std::max<int64_t>(begin - top, 0),
                                   std::min<int64_t>(end - top, size.height)});
        }
        table.insert(table.end(), {first, std::ssize(all) / 3 - first, size.width, size.height});
        most = std::max(most, std::ssize(all) / 3 - first);
      }
    }
    all.resize(3 * std::bit_ceil(std::max<size_t>(all.size() / 3, 1 << 15)));
    runs = upload(all, device, {-1, 3});
    by_object = upload(table, device, {-1, objects, 4});
  }
};

/// roi_weights for many RoIs, as matrices [R, cells, length]. low, high and pixels: [R].
Tensor weight_matrices(const Tensor& low, const Tensor& high, const Tensor& pixels, int64_t cells, int64_t length) {
  const auto by_roi = [](const Tensor& values) { return values.reshape({-1, 1, 1}); };
  const Tensor cell_sizes = by_roi((high - low).clamp_min(1) / cells);
  const Tensor counts = cell_sizes.ceil();
  const Tensor samples = at::arange(length / cells + 1, low.options());
  const Tensor positions =
      by_roi(low) + (at::arange(cells, low.options()).unsqueeze(1) + (samples + 0.5) / counts) * cell_sizes;
  const Tensor last = by_roi(pixels) - 1;
  const Tensor shares = samples.lt(counts).logical_and(positions.ge(-1)).logical_and(positions.le(last + 1)) / counts;
  const Tensor inside = at::minimum(positions.clamp_min(0), last);
  const Tensor before = inside.floor();
  const Tensor after_share = (inside - before) * shares;
  return low.new_zeros({low.size(0), cells, length})
      .scatter_add_(2, at::cat({before, at::minimum(before + 1, last)}, 2).to(at::kLong),
                    at::cat({shares - after_share, after_share}, 2));
}

/// A run adds the product of its column's weights and the sum of its rows'. boxes: [R, 4]; masks: [R, 4], of by_object.
Tensor resampled(const ColumnRuns& all, const Tensor& masks, const Tensor& boxes, Size canvas, int64_t side) {
  const auto corners = boxes.unbind(1);
  const auto sizes = masks.narrow(1, 2, 2).to(at::kFloat).unbind(1);
  const Tensor across = weight_matrices(corners[0], corners[2], sizes[0], side, canvas.width);
  // The sums of the rows before each one. A product with a triangle adds in a fixed order on every device.
  const Tensor above = weight_matrices(corners[1], corners[3], sizes[1], side, canvas.height)
                           .matmul(boxes.new_ones({canvas.height, canvas.height + 1}).triu_(1));
  Tensor maps;
  for (int64_t first = 0; first < all.most; first += ColumnRuns::at_once) {
    const Tensor places = at::arange(first, first + ColumnRuns::at_once, masks.options());
    const Tensor indices = (masks.narrow(1, 0, 1) + places).clamp_max_(all.runs.size(0) - 1);
    const Tensor runs = all.runs.index_select(0, indices.flatten()).view({boxes.size(0), -1, 3}) *
                        places.lt(masks.narrow(1, 1, 1)).unsqueeze(2);
    const auto at_runs = [&](const Tensor& matrices, int64_t part) {
      return matrices.gather(2, runs.select(2, part).unsqueeze(1).expand({-1, side, -1}));
    };
    const Tensor own = at_runs(above, 2).sub_(at_runs(above, 1)).bmm(at_runs(across, 0).transpose(1, 2));
    maps = first == 0 ? own : maps + own;
  }
  return maps;
}

}  // namespace

SampledRois sample_rois(const Proposals& proposals, std::span<const RcnnTargets* const> targets, Quota quota) {
  const auto [objects, classes] = padded_objects(scenes_of(targets), object_multiple, proposals.boxes.device());
  const Tensor object_ids = at::arange(-1, -1 - objects.size(1), -1, classes.options()).expand_as(classes);
  const Tensor boxes = at::cat({proposals.boxes, objects}, 1);
  const Tensor ids = at::cat({proposals.anchor_ids, object_ids}, 1);
  const Tensor valid = at::cat({proposals.valid, areas_of(objects).gt(0)}, 1);
  const auto [overlaps, nearest] = ious_of(boxes, objects).max(2);
  const Tensor is_object = overlaps.ge(0.5);
  const Tensor tickets = tickets_of(streams_of(targets, "rois"), ids);
  const Kept positives = draw_smallest(tickets, valid.logical_and(is_object), quota.positives);
  const Kept negatives = draw_smallest(
      tickets, valid.logical_and(is_object.logical_or(in_a_crowd(boxes, targets)).logical_not()), quota.total);

  // The background follows however many positives there are.
  const Tensor rows = at::arange(quota.total, ids.options());
  const Tensor count = positives.valid.sum(1, true);
  const Tensor is_positive = rows.lt(count);
  const Tensor places = at::where(is_positive, rows, rows + (quota.positives - count));
  const Kept drawn{at::cat({positives.indices, negatives.indices}, 1).gather(1, places),
                   at::cat({positives.valid, negatives.valid}, 1).gather(1, places)};
  const Tensor rois = select(boxes, drawn);
  const Kept own{nearest.gather(1, drawn.indices), is_positive};
  const Tensor deltas = roi_coder.encode(gather_rows(objects, own.indices), rois);
  return {rois,
          select(classes + 1, own),
          deltas.masked_fill_(is_positive.logical_not().unsqueeze(2), 0),
          drawn.valid.to(at::kFloat),
          select(ids, drawn),
          own.indices * is_positive};
}

SampledRois upload_rois(const std::vector<std::vector<Example>>& images, int64_t quota, Device device) {
  std::vector<Box> boxes;
  std::vector<int64_t> labels;
  std::vector<float> deltas, weights;
  for (std::vector<Example> rois : images) {
    weights.insert(weights.end(), rois.size(), 1);
    weights.insert(weights.end(), quota - rois.size(), 0);
    rois.resize(quota);  // padding, so that every step needs the same memory
    for (const Example& roi : rois) {
      boxes.push_back(roi.box);
      labels.push_back(roi.label);
      deltas.insert(deltas.end(), roi.target.begin(), roi.target.end());
    }
  }
  return {upload_boxes(boxes, device).view({-1, quota, 4}), upload(labels, device, {-1, quota}),
          upload(deltas, device, {-1, quota, 4}), upload(weights, device, {-1, quota})};
}

MaskRois draw_mask_rois(const SampledRois& rois, std::span<const RcnnTargets* const> targets, const Options& options,
                        int64_t side) {
  const ColumnRuns all(targets, rois.boxes.device());
  const Tensor masks = gather_rows(all.by_object, rois.objects);
  const Kept drawn = draw_smallest(tickets_of(streams_of(targets, "masks"), rois.ids),
                                   rois.labels.gt(0).logical_and(masks.select(2, 1).gt(0)), options.mask_rois);
  const Tensor boxes = select(rois.boxes, drawn);
  const Tensor regions = boxes.flatten(0, 1) - (options.conventions.aligned_rois ? 0.5 : 0);
  return {boxes, select(rois.labels, drawn).flatten(),
          resampled(all, gather_rows(masks, drawn.indices).flatten(0, 1), regions, targets[0]->scene.canvas, side),
          (drawn.valid / drawn.valid.sum(1, true).clamp_min(1)).flatten()};
}

}  // namespace lanner::rcnn
