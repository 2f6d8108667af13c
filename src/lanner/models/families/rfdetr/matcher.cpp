#include "lanner/models/families/rfdetr/matcher.h"

#include <ATen/ops/softplus.h>

#include "lanner/geometry/assignment.h"
#include "lanner/kernels/parallel.h"

namespace lanner::rfdetr {
namespace {

/// One stage's rows for one image, on the host.
struct Problem {
  const DetrTargets* targets;
  Tensor corners;  ///< [rows, 4]
  Tensor costs;    ///< [rows, objects]: all but the boxes' part
  int64_t* matches;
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

void match_group(const Problem& problem, int64_t group) {
  const DetrTargets& targets = *problem.targets;
  const int64_t queries = problem.corners.size(0) / group_count;
  const int64_t objects = targets.count();
  const auto given = values_of<float>(problem.costs).subspan(group * queries * objects, queries * objects);
  std::vector costs(given.begin(), given.end());
  std::vector<Box> boxes;
  for (int64_t query = 0; query < queries; ++query) {
    const Box& box = boxes.emplace_back(box_at(problem.corners, group * queries + query));
    for (int64_t object = 0; object < objects; ++object)
      costs[query * objects + object] += box_cost(box, targets.boxes[object]);
  }
  const std::vector<int64_t> assigned = cheapest_assignment(costs, queries, objects);
  for (int64_t query = 0; query < queries; ++query) {
    const bool ignored = assigned[query] == unmatched && lies_in_a_crowd(boxes[query], targets.crowds);
    problem.matches[group * queries + query] = ignored ? in_a_crowd : assigned[query];
  }
}

}  // namespace

std::vector<Matches> match(const TrainingPass& pass) {
  const at::NoGradGuard no_gradient;
  const Device device = pass.stages[0].boxes.device();
  const int64_t rows = pass.image_rows();
  std::vector matches(pass.stages.size(), Matches(rows * pass.targets.size()));
  std::vector<Problem> problems;
  for (size_t index = 0; index < pass.stages.size(); ++index) {
    const Stage& stage = pass.stages[index];
    const Tensor corners = begin_download(corners_of(stage.boxes));
    const Tensor by_class = class_costs(stage.logits.slice(1, 1));
    for (int64_t image = 0; const DetrTargets* targets : pass.targets) {
      const auto own = [&](const Tensor& all) { return all.narrow(0, image * rows, rows); };
      const Tensor costs = own(by_class).index_select(1, upload(targets->classes, device));
      if (pass.mask_head != nullptr) {
        if (const auto& sample = pass.samples[index][image])
          costs.add_(sample->costs(*pass.mask_head, own(stage.states)), mask_weight);
      }
      problems.push_back({targets, own(corners), begin_download(costs), matches[index].data() + image * rows});
      ++image;
    }
  }
  finish_downloads(device);
  kernels::run_tasks(std::ssize(problems) * group_count, 0,
                     [&](int64_t task, float*) { match_group(problems[task / group_count], task % group_count); });
  return matches;
}

}  // namespace lanner::rfdetr
