#include "lanner/models/families/rcnn/rpn.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/stack.h>

#include <limits>

#include "lanner/models/backbones/backbone.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/resample.h"

namespace lanner::rcnn {
namespace {

/// indices: int64 [N, K] into the grid -> [N, K, 4].
Tensor anchors_at(const AnchorGrid& grid, const Tensor& indices) {
  std::vector<float> corners;
  for (const Box& shape : grid.shapes) corners.insert(corners.end(), {shape.x1, shape.y1, shape.x2, shape.y2});
  const int64_t shapes = std::ssize(grid.shapes);
  const Tensor cells = indices.div(shapes, "floor");
  const Tensor x = cells.remainder(grid.cells.width) * grid.stride.width;
  const Tensor y = cells.div(grid.cells.width, "floor") * grid.stride.height;
  const Tensor centred =
      upload(corners, indices.device(), {-1, 4}).index_select(0, indices.remainder(shapes).flatten());
  return at::stack({x, y, x, y}, 2).to(at::kFloat) + centred.view({indices.size(0), -1, 4});
}

/// `nms` on the device. Each level's scores are sorted, and the first level has the most. boxes: those of all levels.
Kept nms_by_level(const Tensor& boxes, const std::vector<Tensor>& scores, const NmsOptions& options) {
  const int64_t longest = scores[0].size(1);
  const Tensor all_scores = at::cat(scores, 1);
  // The levels are padded to one length with a box that has no area, and are then searched together.
  std::vector<int64_t> padded, unpadded;
  for (const Tensor& level : scores) {
    for (int64_t i = 0; i < longest; ++i) {
      if (i < level.size(1)) unpadded.push_back(std::ssize(padded));
      padded.push_back(i < level.size(1) ? std::ssize(unpadded) - 1 : boxes.size(1));
    }
  }
  const Tensor levels =
      at::constant_pad_nd(boxes, {0, 0, 0, 1}).index_select(1, upload(padded, boxes.device())).view({-1, longest, 4});
  const Tensor usable = (levels.narrow(2, 2, 2) - levels.narrow(2, 0, 2)).ge(options.min_side).all(2);
  const Tensor survives = survivors_of(levels, usable, options.iou)
                              .view({boxes.size(0), -1})
                              .index_select(1, upload(unpadded, boxes.device()));
  const Tensor ranked =
      all_scores.masked_fill(survives.logical_and(all_scores.gt(options.min_score)).logical_not(), options.min_score);
  const auto [best, indices] =
      at::constant_pad_nd(ranked, {0, std::max<int64_t>(0, options.limit - ranked.size(1))}, options.min_score)
          .topk(options.limit, 1);
  const Tensor valid = best.gt(options.min_score);
  return {indices * valid, valid};
}

}  // namespace

Rpn::Rpn(Parameters& store, const Options& options)
    : options_(options),
      hidden_(add_layer(store, "rpn.head.conv.0.0", {options.channels, options.channels, 3, 3}, 0.01)),
      logits_(add_layer(store, "rpn.head.cls_logits", {anchors_per_cell(options), options.channels, 1, 1}, 0.01)),
      deltas_(add_layer(store, "rpn.head.bbox_pred", {4 * anchors_per_cell(options), options.channels, 1, 1}, 0.01)) {}

std::vector<Rpn::Outputs> Rpn::run_everywhere(const std::vector<Tensor>& levels, Kernels kernels) const {
  std::vector<Outputs> outputs;
  for (const Tensor& level : levels) {
    const Tensor hidden = conv2d(level, hidden_.with_relu(), 1, kernels);
    outputs.push_back(
        {conv2d(hidden, logits_.plain(), 1, kernels).to(at::kFloat).movedim(1, -1).flatten(1),
         conv2d(hidden, deltas_.plain(), 1, kernels).to(at::kFloat).movedim(1, -1).reshape({level.size(0), -1, 4})});
  }
  return outputs;
}

Rpn::Outputs Rpn::run_at(const std::vector<Tensor>& levels, const std::vector<std::vector<int64_t>>& anchors,
                         Kernels kernels) const {
  const int64_t per_cell = anchors_per_cell(options_);
  // On a device every level gives a row for every anchor, of zeros unless it is its own, so that no shape varies.
  const bool is_padded = uses_device_forms(levels[0], kernels);
  size_t total = 0;
  for (const auto& on_level : anchors) total += on_level.size();
  std::vector<Tensor> patches;
  std::vector<int64_t> rows;
  for (size_t level = 0; level < levels.size(); ++level) {
    std::vector<int64_t> cells(is_padded ? rows.size() : 0, -1);
    for (const int64_t anchor : anchors[level]) {
      cells.push_back(anchor / per_cell);
      rows.push_back(std::ssize(rows) * per_cell + anchor % per_cell);
    }
    if (is_padded) cells.resize(total, -1);
    patches.push_back(patches_at(levels[level], cells));
  }
  const Tensor joined = is_padded ? at::stack(patches).sum(0) : at::cat(patches);
  const Tensor hidden = linear(joined.movedim(3, 1), hidden_.with_relu(), kernels).unsqueeze(2).unsqueeze(3);
  const Tensor wanted = upload(rows, hidden.device());
  return {linear(hidden, logits_.plain(), kernels).to(at::kFloat).flatten().index_select(0, wanted),
          linear(hidden, deltas_.plain(), kernels)
              .to(at::kFloat)
              .view({std::ssize(rows) * per_cell, 4})
              .index_select(0, wanted)};
}

Proposals Rpn::best_boxes(const std::vector<Outputs>& outputs, const ImageBatch& images, int64_t count,
                          bool without_waiting) const {
  const at::NoGradGuard no_gradient;
  const std::vector<AnchorGrid> grids = anchor_grids(options_, images.canvas());
  std::vector<Tensor> scores, deltas, anchors, ids, groups;
  for (size_t level = 0; level < grids.size(); ++level) {
    const auto [logits, indices] = outputs[level].logits.topk(std::min(count, grids[level].count()), 1);
    images.watch(logits);
    scores.push_back(logits);
    deltas.push_back(gather_rows(outputs[level].deltas, indices));
    anchors.push_back(anchors_at(grids[level], indices));
    ids.push_back(indices + grids[level].first);
    groups.push_back(at::full_like(indices, static_cast<int64_t>(level)));
  }
  const Tensor boxes = anchor_coder.decode(at::cat(deltas, 1), at::cat(anchors, 1), images.extents);
  const NmsOptions options{
      .iou = 0.7, .min_score = -std::numeric_limits<double>::infinity(), .min_side = 1e-3, .limit = count};
  const Kept kept = without_waiting ? nms_by_level(boxes, scores, options)
                                    : nms(boxes, at::cat(scores, 1), at::cat(groups, 1), options);
  return {select(boxes, kept), select(at::cat(ids, 1), kept), kept.valid};
}

Proposals Rpn::propose(const Pyramid& pyramid, const ImageBatch& images, int64_t objects, Kernels kernels) const {
  return best_boxes(run_everywhere(with_level_6(pyramid), kernels), images,
                    std::max(options_.test_proposals, 2 * objects));
}

Proposals Rpn::train(const Pyramid& pyramid, const ImageBatch& images, std::span<const RcnnTargets* const> targets,
                     Kernels kernels, std::vector<LossTerm>& losses) const {
  std::vector<std::vector<int64_t>> anchors;
  std::vector<float> is_object;
  std::vector<Deltas> wanted_deltas;
  for (const AnchorGrid& grid : anchor_grids(options_, images.canvas())) {
    auto& on_level = anchors.emplace_back();
    for (int64_t image = 0; image < std::ssize(targets); ++image) {
      for (const Example& example : targets[image]->anchors) {
        if (example.id < grid.first || example.id >= grid.first + grid.count()) continue;
        on_level.push_back(image * grid.count() + example.id - grid.first);
        is_object.push_back(example.label > 0 ? 1 : 0);
        wanted_deltas.push_back(example.target);
      }
    }
  }

  // Only the sampled anchors have a gradient. So the tuned path runs the head outside autograd, and then again on
  // just their neighbourhoods, which spares the backward pass over whole maps and its activations.
  const bool sparse = kernels == Kernels::tuned;
  const std::vector<Tensor> levels = with_level_6(pyramid);
  std::vector<Outputs> outputs;
  {
    const at::AutoGradMode mode(!sparse && at::GradMode::is_enabled());
    outputs = run_everywhere(levels, kernels);
  }
  const auto picked = [&](Tensor Outputs::* field) {
    std::vector<Tensor> parts;
    for (size_t level = 0; level < levels.size(); ++level) {
      parts.push_back(
          (outputs[level].*field).flatten(0, 1).index_select(0, upload(anchors[level], levels[0].device())));
    }
    return at::cat(parts);
  };
  const Outputs sampled =
      sparse ? run_at(levels, anchors, kernels) : Outputs{picked(&Outputs::logits), picked(&Outputs::deltas)};

  const Tensor objectness = at::binary_cross_entropy_with_logits(sampled.logits, upload(is_object, levels[0].device()),
                                                                 {}, {}, at::Reduction::Sum);
  losses.push_back({"objectness", objectness / options_.anchors.total});
  losses.push_back({"rpn_box", regression_loss(sampled.deltas, wanted_deltas, is_object) / options_.anchors.total});
  return best_boxes(outputs, images, options_.training_proposals, uses_device_forms(levels[0], kernels));
}

}  // namespace lanner::rcnn
