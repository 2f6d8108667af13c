#include "lanner/models/families/quick/point_head.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <map>

#include "lanner/models/layers/loss_parts.h"

namespace lanner::quick {
namespace {

constexpr int64_t window_side = 14;
constexpr int64_t window_cells = window_side * window_side;
constexpr int64_t point_width = 64;
constexpr int64_t votes_a_point = 4;

/// Points often lie on a box's edge, or past it.
Tensor windows_around(const Tensor& boxes) {
  constexpr double margin = 0.125;
  const Tensor sides = (boxes.narrow(2, 2, 2) - boxes.narrow(2, 0, 2)).clamp_min(1);
  return boxes + at::cat({sides.neg(), sides}, 2) * margin;
}

/// The x and the y of each cell's centre, each [cells].
std::vector<Tensor> window_centres(Device device) {
  std::vector<float> across, down;
  for (int row = 0; row < window_side; ++row) {
    for (int column = 0; column < window_side; ++column) {
      across.push_back(static_cast<float>(column) + 0.5F);
      down.push_back(static_cast<float>(row) + 0.5F);
    }
  }
  return {upload(across, device), upload(down, device)};
}

/// Each window's corner and the size of its cells, each [N x R, 1, 2].
std::pair<Tensor, Tensor> grid_in(const Tensor& windows) {
  const auto corners = windows.view({-1, 1, 4}).split(2, 2);
  return {corners[0], (corners[1] - corners[0]) / window_side};
}

}  // namespace

PointHead::PointHead(Parameters& store, int64_t width, const std::vector<Class>& classes)
    : most_points_(std::max<int64_t>(1, most_keypoints(classes))) {
  std::map<std::vector<std::string>, int64_t> firsts;
  int64_t count = 0;
  for (const Class& one : classes) {
    const std::vector<std::string> names = one.skeleton ? one.skeleton->names : std::vector<std::string>();
    const auto [first, is_new] = firsts.try_emplace(names, count);
    if (is_new) count += std::ssize(names);
    for (int64_t point = 0; point < most_points_; ++point) {
      in_use_.push_back(point < std::ssize(names) ? 1 : 0);
      slots_.push_back(point < std::ssize(names) ? first->second + point : 0);
    }
  }
  const auto layer = [&](const std::string& name, int64_t in, int64_t kernel) {
    return add_layer(store, "point_head." + name, {point_width, in, kernel, kernel},
                     std::sqrt(1.0 / static_cast<double>(kernel * kernel * in)));
  };
  from_coarse_ = layer("from_coarse", width / 2, 1);
  from_middle_ = layer("from_middle", width, 1);
  places_ = store.add(
      {.name = "point_head.places", .shape = {window_cells * point_width}, .role = Role::undecayed, .deviation = 0.1});
  down_ = layer("down", point_width, 3);
  whole_ = layer("whole", point_width, window_side / 2);
  context_ = layer("context", point_width, 3);
  for (int index = 0; index < 2; ++index) tower_.push_back(layer(fmt::format("tower.{}", index), point_width, 3));
  store.mark_optional("point_head.", "keypoint head");
  // It is named for its size, so that weights with other points still start the rest.
  const std::string name = fmt::format("points_{}", count);
  output_ = add_layer(store, name, {std::max<int64_t>(1, count) * votes_a_point, point_width}, 0.01);
  store.mark_optional(name + ".", "layer for these keypoints");
}

PointHead::Votes PointHead::votes(const Maps& maps, const Tensor& windows, const Tensor& class_indices,
                                  Kernels kernels) const {
  const auto from = [&](const Tensor& map, int level, const Layer& layer) {
    return conv2d(pooled(map, level, windows, window_side, kernels), layer.plain(), 1, kernels);
  };
  Tensor map = from(maps.coarse, 3, from_coarse_) + from(maps.middle, 4, from_middle_);
  map = (map + places_->value.view({1, window_side, window_side, -1}).movedim(-1, 1).to(map.scalar_type())).relu();
  const Tensor half = conv2d(map, down_.with_relu(), 2, kernels);
  const Tensor whole = linear(half, whole_.plain(), kernels).to(map.scalar_type()).view({-1, point_width, 1, 1});
  map = map + doubled(conv2d(half + whole, context_.with_relu(), 1, kernels), map);
  for (const Layer& layer : tower_) map = map + conv2d(map, layer.with_relu(), 1, kernels);

  const int64_t rows = map.size(0);
  const Tensor slots = upload(slots_, map.device(), {-1, most_points_}).index_select(0, class_indices).flatten();
  const auto own = [&](const Parameter* parameter, int64_t columns) {
    return parameter->value.view({-1, votes_a_point * columns}).index_select(0, slots).view({rows, -1, columns});
  };
  const Tensor cells = map.movedim(1, -1).reshape({rows, window_cells, -1}).to(at::kFloat).movedim(1, 2);
  const auto parts = (own(output_.weight, point_width).bmm(cells) + own(output_.bias, 1))
                         .view({rows, most_points_, -1})
                         .split(window_cells, 2);
  const std::vector<Tensor> centres = window_centres(map.device());
  return {parts[0], parts[1] + centres[0], parts[2] + centres[1], parts[3]};
}

Tensor PointHead::points(const Maps& maps, const Tensor& boxes, const Tensor& class_indices, Kernels kernels) const {
  // Nearly the likeliest cell alone, but with no jump where two tie.
  constexpr double sharpness = 2;
  const Tensor windows = windows_around(boxes);
  const auto [logits, x, y, presence] = votes(maps, windows, class_indices, kernels);
  const Tensor weights = (logits * sharpness).softmax(2);
  const auto mean = [&](const Tensor& values) { return (weights * values).sum(2, true); };
  const auto [corner, cell] = grid_in(windows);
  return at::cat({corner + at::cat({mean(x), mean(y)}, 2) * cell, mean(presence).sigmoid()}, 2) *
         upload(in_use_, boxes.device(), {-1, most_points_, 1}).index_select(0, class_indices);
}

Tensor PointHead::losses(const Maps& maps, std::span<const QuickTargets* const> targets, Kernels kernels) const {
  constexpr double spread = 0.7;  // in cells
  const Device device = maps.coarse.device();
  std::vector<Box> boxes;
  std::vector<int64_t> classes;
  std::vector<float> table;  // for each point: x, y, whether it is there, and its weight
  for (size_t end = posed_boxes; const QuickTargets* own : targets) {
    for (const auto& [box, index] : own->poses) {
      const Instance& object = own->scene.objects[index];
      boxes.push_back(box);
      classes.push_back(object.class_index);
      const float weight = 1.0F / static_cast<float>(posed_boxes * object.pose->points.size());
      for (const Keypoint& point : object.pose->points) {
        const float there = point.is_there() ? 1 : 0;
        table.insert(table.end(), {point.is_there() ? point.x : 0, point.is_there() ? point.y : 0, there, weight});
      }
      table.resize(boxes.size() * most_points_ * 4);
    }
    boxes.resize(end, spare_box);
    classes.resize(end);
    table.resize(end * most_points_ * 4);
    end += posed_boxes;
  }
  const Tensor windows = windows_around(upload_boxes(boxes, device).view({-1, posed_boxes, 4}));
  const auto [logits, x, y, presence] = votes(maps, windows, upload(classes, device), kernels);
  const auto labels = upload(table, device, {-1, most_points_, 4}).split_with_sizes({2, 1, 1}, 2);
  const auto [corner, cell] = grid_in(windows);
  const auto wanted = ((labels[0] - corner) / cell).clamp(-window_side, 2 * window_side).split(1, 2);
  const std::vector<Tensor> centres = window_centres(device);
  const Tensor nearness =
      (((wanted[0] - centres[0]).square() + (wanted[1] - centres[1]).square()) / (-2 * spread * spread)).softmax(2);
  const Tensor log_weights = logits.log_softmax(2);
  const Tensor misses = (nearness * ((x - wanted[0]).abs() + (y - wanted[1]).abs() - log_weights)).sum(2, true);
  const Tensor doubts = cross_entropy((log_weights.detach().exp() * presence).sum(2, true), labels[1]);
  return ((misses * labels[1] + doubts) * labels[2]).view({std::ssize(targets), -1}).sum(1);
}

}  // namespace lanner::quick
