#include "lanner/models/families/rfdetr/matcher.h"

#include <ATen/ops/softplus.h>
#include <ATen/ops/stack.h>

#include "lanner/geometry/assignment.h"
#include "lanner/kernels/parallel.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/runtime/host_queue.h"

namespace lanner::rfdetr {
namespace {

/// What the host's threads read and write. The tensors begin with [stages, images].
struct Problem {
  std::vector<std::vector<Box>> boxes;  ///< each image's objects
  std::vector<std::vector<Box>> crowds;
  Tensor corners;  ///< then [rows, 4]
  Tensor costs;    ///< then [rows, objects]: all but the boxes' part
  Tensor objects;  ///< these two are as in Matches
  Tensor rows;
};

/// The focal loss of saying yes, less that of saying no.
Tensor class_costs(const Tensor& logits) {
  constexpr double weight = 2;
  constexpr double alpha = 0.25;
  const Tensor scores = logits.sigmoid();
  return weight * alpha * (1 - scores).square() * at::softplus(-logits) -
         weight * (1 - alpha) * scores.square() * at::softplus(logits);
}

float box_cost(const Box& a, const Box& b) {
  const float l1 = (std::abs(a.x1 + a.x2 - b.x1 - b.x2) + std::abs(a.y1 + a.y2 - b.y1 - b.y2)) / 2 +
                   std::abs(a.width() - b.width()) + std::abs(a.height() - b.height());
  const float shared = intersection_area(a, b);
  const float either = a.area() + b.area() - shared;
  const Box hull{std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
  return static_cast<float>(l1_weight * l1 - giou_weight * (shared / either + either / hull.area() - 1));
}

bool lies_in_a_crowd(const Box& box, const std::vector<Box>& crowds) {
  constexpr float inset = 1e-4F;
  const float x = std::clamp((box.x1 + box.x2) / 2, inset, 1 - inset);
  const float y = std::clamp((box.y1 + box.y2) / 2, inset, 1 - inset);
  return std::ranges::any_of(crowds,
                             [&](const Box& one) { return x > one.x1 && x < one.x2 && y > one.y1 && y < one.y2; });
}

/// `task` numbers a stage, an image and a group.
void match_group(const Problem& problem, int64_t task) {
  const int64_t group = task % group_count;
  const int64_t image = task / group_count % std::ssize(problem.boxes);
  const std::vector<Box>& wanted = problem.boxes[image];
  const int64_t queries = problem.corners.size(2) / group_count;
  const int64_t objects = std::ssize(wanted);
  const int64_t row_costs = problem.costs.size(3);
  const auto given = values_of<float>(problem.costs).subspan(task * queries * row_costs);
  std::vector<float> costs;
  std::vector<Box> boxes;
  for (int64_t query = 0; query < queries; ++query) {
    const Box& box = boxes.emplace_back(box_at(problem.corners, task * queries + query));
    for (int64_t object = 0; object < objects; ++object)
      costs.push_back(given[query * row_costs + object] + box_cost(box, wanted[object]));
  }
  const std::vector<int64_t> assigned = cheapest_assignment(costs, queries, objects);
  int64_t* matches = problem.objects.data_ptr<int64_t>() + task * queries;
  int64_t* pair =
      problem.rows.data_ptr<int64_t>() + task / group_count * problem.rows.size(2) + group * std::min(queries, objects);
  for (int64_t query = 0; query < queries; ++query) {
    const bool ignored = assigned[query] == unmatched && lies_in_a_crowd(boxes[query], problem.crowds[image]);
    matches[query] = ignored ? in_a_crowd : assigned[query];
    if (assigned[query] != unmatched) *pair++ = group * queries + query;
  }
}

/// The parts of the matches that follow from the labels alone.
Matches padded_labels(std::span<const DetrTargets* const> images, int64_t queries, Device device) {
  const int64_t slots = object_slots(images, device);
  std::vector<int64_t> classes;
  std::vector<Box> boxes;
  std::vector<float> weights;
  for (const DetrTargets* targets : images) {
    for (int64_t slot = 0; slot < slots; ++slot) {
      classes.push_back(slot < targets->count() ? targets->classes[slot] : 0);
      boxes.push_back(slot < targets->count() ? targets->boxes[slot] : Box{0, 0, 1, 1});
      if (slot < queries) weights.insert(weights.end(), group_count, slot < targets->count() ? 1 : 0);
    }
  }
  return {.weights = upload(weights, device, {std::ssize(images), -1}),
          .classes = upload(classes, device, {-1, slots}),
          .corners = upload_boxes(boxes, device).view({-1, slots, 4})};
}

}  // namespace

Tensor TrainingPass::stacked(Tensor Stage::* field) const {
  std::vector<Tensor> parts;
  for (const Stage& stage : stages) parts.push_back((stage.*field).unflatten(0, {std::ssize(targets), -1}));
  return at::stack(parts);
}

Matches match(const TrainingPass& pass, const Tensor& logits, const Tensor& boxes) {
  const at::NoGradGuard no_gradient;
  const Device device = logits.device();
  const int64_t stages = logits.size(0);
  const int64_t images = logits.size(1);
  const int64_t rows = logits.size(2);
  Matches matches = padded_labels(pass.targets, rows / group_count, device);
  const Tensor costs =
      class_costs(logits.slice(3, 1)).gather(3, matches.classes.unsqueeze(1).expand({stages, -1, rows, -1}));
  for (size_t stage = 0; stage < pass.samples.size(); ++stage) {
    const Tensor states = pass.stages[stage].states.unflatten(0, {images, rows});
    for (const PointSample& sample : pass.samples[stage]) {
      const Tensor own = sample.costs(*pass.mask_head, sample.part_of(states));
      sample.part_of(costs[static_cast<int64_t>(stage)]).narrow(2, 0, own.size(2)).add_(own, mask_weight);
    }
  }
  Problem problem{.corners = begin_download(corners_of(boxes)),
                  .costs = begin_download(costs),
                  .objects = transfer_buffer({stages, images, rows}, at::kLong, device),
                  .rows = transfer_buffer({stages, images, matches.weights.size(1)}, at::kLong, device).zero_()};
  for (const DetrTargets* targets : pass.targets) {
    problem.boxes.push_back(targets->boxes);
    problem.crowds.push_back(targets->crowds);
  }
  const auto solve = [problem, tasks = stages * images * group_count] {
    kernels::run_tasks(tasks, 0, [&](int64_t task, float*) { match_group(problem, task); });
  };
  if (pass.kernels == Kernels::tuned) {
    run_in_queue(device, solve);
  } else {
    finish_downloads(device);
    solve();
  }
  matches.objects = problem.objects.to(device, at::kLong, true);
  matches.rows = problem.rows.to(device, at::kLong, true);
  return matches;
}

}  // namespace lanner::rfdetr
