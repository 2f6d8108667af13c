#include "lanner/models/families/rcnn/targets.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/smooth_l1_loss.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>

#include "lanner/models/layers/dense.h"

namespace lanner::rcnn {
namespace {

constexpr std::array heights_over_widths{0.5F, 1.0F, 2.0F};

Box anchor_shape(float size, float ratio, float stride, AnchorRule rule) {
  float half_width = size / std::sqrt(ratio) / 2;
  float half_height = size * std::sqrt(ratio) / 2;
  float centre = 0;
  if (rule == AnchorRule::rounded) {
    half_width = std::nearbyint(half_width);
    half_height = std::nearbyint(half_height);
  } else if (rule == AnchorRule::quantised) {
    const float width = std::nearbyint(stride / std::sqrt(ratio));
    half_width = width * size / stride / 2;
    half_height = std::nearbyint(width * ratio) * size / stride / 2;
    centre = stride / 2;
  }
  return {centre - half_width, centre - half_height, centre + half_width, centre + half_height};
}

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

int64_t anchors_per_cell(const Options& options) {
  return std::ssize(heights_over_widths) * std::ssize(options.anchor_sizes[0]);
}

std::vector<AnchorGrid> anchor_grids(const Options& options, Size canvas) {
  std::vector<AnchorGrid> grids;
  int nominal_stride = 1 << options.first_level;
  int64_t first = 0;
  for (const auto& sizes : options.anchor_sizes) {
    const Size cells{(canvas.width - 1) / nominal_stride + 1, (canvas.height - 1) / nominal_stride + 1};
    const AnchorRule rule = options.conventions.anchors;
    AnchorGrid grid{cells, {nominal_stride, nominal_stride}, {}, first};
    if (rule == AnchorRule::rounded) grid.stride = {canvas.width / cells.width, canvas.height / cells.height};
    for (const float ratio : heights_over_widths) {
      for (const float size : sizes)
        grid.shapes.push_back(anchor_shape(size, ratio, static_cast<float>(nominal_stride), rule));
    }
    first += grid.count();
    nominal_stride *= 2;
    grids.push_back(std::move(grid));
  }
  return grids;
}

Deltas BoxCoder::encode(const Box& box, const Box& reference) const {
  const float dx = box.x1 + box.width() / 2 - (reference.x1 + reference.width() / 2);
  const float dy = box.y1 + box.height() / 2 - (reference.y1 + reference.height() / 2);
  return {centre_weight * dx / reference.width(), centre_weight * dy / reference.height(),
          size_weight * std::log(box.width() / reference.width()),
          size_weight * std::log(box.height() / reference.height())};
}

Tensor BoxCoder::encode(const Tensor& boxes, const Tensor& references) const {
  const auto own = boxes.split(2, 2);
  const auto theirs = references.split(2, 2);
  const Tensor sides = theirs[1] - theirs[0];
  return at::cat({(own[0] + own[1] - theirs[0] - theirs[1]) / sides * (centre_weight / 2),
                  ((own[1] - own[0]) / sides).log() * size_weight},
                 2);
}

Tensor BoxCoder::decode(const Tensor& deltas, const Tensor& references, const Tensor& extents) const {
  const double largest_growth = std::log(62.5);
  const Tensor corner = references.narrow(2, 0, 2);
  const Tensor sides = references.narrow(2, 2, 2) - corner;
  const Tensor centre = deltas.narrow(2, 0, 2) / centre_weight * sides + (corner + 0.5 * sides);
  const Tensor reach = (deltas.narrow(2, 2, 2) / size_weight).clamp_max(largest_growth).exp() * sides * 0.5;
  return clip_boxes(at::cat({centre - reach, centre + reach}, 2), extents);
}

Tensor regression_loss(const Tensor& deltas, const std::vector<Deltas>& targets, const std::vector<float>& weights) {
  std::vector<float> values;
  for (const Deltas& target : targets) values.insert(values.end(), target.begin(), target.end());
  return regression_loss(deltas, upload(values, deltas.device(), deltas.sizes()), upload(weights, deltas.device()));
}

Tensor regression_loss(const Tensor& deltas, const Tensor& targets, const Tensor& weights) {
  return (at::smooth_l1_loss(deltas, targets, at::Reduction::None, 1.0 / 9).sum(1) * weights).sum();
}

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
