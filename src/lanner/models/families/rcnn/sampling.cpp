#include "lanner/models/families/rcnn/sampling.h"

#include <algorithm>
#include <cmath>
#include <queue>

namespace lanner::rcnn {
namespace {

constexpr int background = -1;
constexpr int ignored = -2;

struct Match {
  float iou = 0;
  int object = 0;

  void consider(float overlap, size_t candidate) {
    if (overlap > iou) *this = {overlap, static_cast<int>(candidate)};
  }
};

bool mostly_inside(const Box& box, const Box& region) { return intersection_area(box, region) > 0.5F * box.area(); }

/// Calls visit(number, anchor) for at least every anchor that overlaps `box`.
template <typename Visit>
void for_each_anchor_near(const std::vector<AnchorGrid>& grids, const Box& box, Visit visit) {
  const auto cell = [](float position, int stride, int cells) {
    return std::clamp(static_cast<int>(std::floor(position / static_cast<float>(stride))), 0, cells - 1);
  };
  for (const AnchorGrid& grid : grids) {
    for (size_t shape = 0; shape < grid.shapes.size(); ++shape) {
      const Box& reach = grid.shapes[shape];
      const int left = cell(box.x1 - reach.x2, grid.stride.width, grid.cells.width);
      const int right = cell(box.x2 - reach.x1, grid.stride.width, grid.cells.width);
      const int bottom = cell(box.y2 - reach.y1, grid.stride.height, grid.cells.height);
      for (int y = cell(box.y1 - reach.y2, grid.stride.height, grid.cells.height); y <= bottom; ++y) {
        for (int x = left; x <= right; ++x) {
          visit(grid.first + (y * grid.cells.width + x) * grid.shapes.size() + shape, grid.anchor(x, y, shape));
        }
      }
    }
  }
}

/// Draws positives, then background to fill the quota: in each kind, the candidates whose ids have the smallest
/// random numbers. `assigned` holds an object's index, `background` or `ignored`. Gives sorted indices into it.
template <typename IdOf>
std::vector<int64_t> draw(const std::vector<int>& assigned, IdOf id_of, Quota quota, const Random& random) {
  std::vector<int64_t> drawn;
  for (const bool positive : {true, false}) {
    const size_t wanted = positive ? quota.positives : quota.total - drawn.size();
    std::priority_queue<std::pair<uint64_t, int64_t>> smallest;
    for (int64_t index = 0; index < std::ssize(assigned) && wanted > 0; ++index) {
      if (positive ? assigned[index] < 0 : assigned[index] != background) continue;
      const uint64_t ticket = random.at(id_of(index));
      if (smallest.size() == wanted && ticket >= smallest.top().first) continue;
      if (smallest.size() == wanted) smallest.pop();
      smallest.emplace(ticket, index);
    }
    for (; !smallest.empty(); smallest.pop()) drawn.push_back(smallest.top().second);
  }
  std::ranges::sort(drawn);
  return drawn;
}

Example example_of(int64_t id, const Box& box, int object, const Scene& scene, const BoxCoder& coder) {
  if (object < 0) return {id, box};
  return {id, box, 1 + scene.objects[object].class_index, coder.encode(scene.objects[object].box, box), object};
}

}  // namespace

std::vector<Example> sample_anchors(const std::vector<AnchorGrid>& grids, const Scene& scene, Quota quota) {
  const int64_t count = grids.back().first + grids.back().count();
  std::vector<Match> matches(count);
  std::vector<bool> best_for_some_object(count);
  std::vector<size_t> best_anchors;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    float best = 0;
    best_anchors.clear();
    for_each_anchor_near(grids, scene.objects[object].box, [&](size_t number, const Box& anchor) {
      const float overlap = iou(scene.objects[object].box, anchor);
      matches[number].consider(overlap, object);
      if (overlap > best) best_anchors.clear();
      if (overlap >= best && overlap > 0) best_anchors.push_back(number);
      best = std::max(best, overlap);
    });
    for (const size_t number : best_anchors) best_for_some_object[number] = true;
  }

  std::vector<int> assigned(count);
  for (int64_t number = 0; number < count; ++number) {
    const auto [overlap, object] = matches[number];
    assigned[number] = overlap >= 0.7F || best_for_some_object[number] ? object : overlap < 0.3F ? background : ignored;
  }
  for (const Box& crowd : scene.crowds) {
    for_each_anchor_near(grids, crowd, [&](size_t number, const Box& anchor) {
      if (assigned[number] == background && mostly_inside(anchor, crowd)) assigned[number] = ignored;
    });
  }

  std::vector<Example> examples;
  auto grid = grids.begin();
  for (const int64_t number : draw(assigned, std::identity(), quota, scene.random("anchors"))) {
    while (number >= grid->first + grid->count()) ++grid;
    examples.push_back(example_of(number, grid->anchor(number - grid->first), assigned[number], scene, anchor_coder));
  }
  return examples;
}

std::vector<Example> sample_rois(std::vector<Example> proposals, const Scene& scene, Quota quota) {
  for (int64_t object = 0; object < std::ssize(scene.objects); ++object)
    proposals.push_back({-1 - object, scene.objects[object].box});
  std::vector<int> assigned;
  for (const Example& proposal : proposals) {
    Match match;
    for (size_t object = 0; object < scene.objects.size(); ++object)
      match.consider(iou(scene.objects[object].box, proposal.box), object);
    const bool in_crowd =
        std::ranges::any_of(scene.crowds, [&](const Box& crowd) { return mostly_inside(proposal.box, crowd); });
    assigned.push_back(match.iou >= 0.5F ? match.object : in_crowd ? ignored : background);
  }
  std::vector<Example> examples;
  for (const int64_t i :
       draw(assigned, [&](int64_t index) { return proposals[index].id; }, quota, scene.random("rois"))) {
    examples.push_back(example_of(proposals[i].id, proposals[i].box, assigned[i], scene, roi_coder));
  }
  return examples;
}

}  // namespace lanner::rcnn
