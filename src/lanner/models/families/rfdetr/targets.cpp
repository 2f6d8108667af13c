#include "lanner/models/families/rfdetr/targets.h"

#include <fmt/format.h>

#include "lanner/geometry/rle.h"
#include "lanner/kernels/parallel.h"
#include "lanner/models/families/rfdetr/mask_head.h"

namespace lanner::rfdetr {
namespace {

MaskPoints draw_points(const Scene& scene, int stage) {
  constexpr int64_t cells_for_a_point = 16;
  const Size cells{scene.canvas.width / MaskHead::stride, scene.canvas.height / MaskHead::stride};
  MaskPoints points{std::max<int64_t>(cells.height, pixel_count(cells) / cells_for_a_point)};
  Random random = scene.random(fmt::format("mask points {}", stage));
  points.places.resize(2 * points.total());
  for (float& value : points.places) value = static_cast<float>(random.uniform());
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    const Rle* mask = scene.mask_of(object);
    const std::vector<PixelSpan> spans = mask != nullptr ? rle_spans(*mask) : std::vector<PixelSpan>();
    const Size size = mask != nullptr ? mask->size : Size();
    for (size_t i = 0; i < points.places.size(); i += 2) {
      const auto x = static_cast<int64_t>(1.0 * points.places[i] * scene.canvas.width);
      const auto y = static_cast<int64_t>(1.0 * points.places[i + 1] * scene.canvas.height);
      const int64_t pixel = x * size.height + y;
      const auto span = std::ranges::upper_bound(spans, pixel, {}, &PixelSpan::end);
      points.labels.push_back(y < size.height && span != spans.end() && span->begin <= pixel ? 1 : 0);
    }
  }
  return points;
}

}  // namespace

int64_t object_slots(std::span<const DetrTargets* const> images, Device device) {
  int64_t most = 1;
  for (const DetrTargets* targets : images) most = std::max(most, targets->count());
  return kernels::round_up(most, device.is_cpu() ? 1 : 8);
}

std::unique_ptr<DetrTargets> targets_of(const Scene& scene, const Variant& variant) {
  const Affine shares_from_canvas = Affine::stretch({1, 1}, scene.canvas);
  auto targets = std::make_unique<DetrTargets>();
  for (const Instance& object : scene.objects) {
    targets->boxes.push_back(shares_from_canvas * object.box);
    targets->classes.push_back(object.class_index);
    targets->has_mask.push_back(object.rle() != nullptr ? 1 : 0);
  }
  for (const Box& crowd : scene.crowds) targets->crowds.push_back(shares_from_canvas * crowd);
  if (!has_masks(variant.task)) return targets;
  for (int stage = 0; stage <= variant.layers; ++stage) targets->points.push_back(draw_points(scene, stage));
  return targets;
}

}  // namespace lanner::rfdetr
