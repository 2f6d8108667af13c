#include "lanner/geometry/tiles.h"

#include <algorithm>
#include <span>

#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr int overlap_parts = 5;

std::vector<int> tile_starts(int length, int side) {
  if (length <= side) return {0};
  const int stride = side - side / overlap_parts;
  const int64_t gaps = (length - side + stride - 1) / stride;
  std::vector<int> starts;
  for (int64_t i = 0; i <= gaps; ++i) starts.push_back(static_cast<int>(i * (length - side) / gaps));
  return starts;
}

float margin_of(int side) { return std::max(2.0F, static_cast<float>(side) / 50); }

/// Whether it reaches an edge of its view that is not the image's.
bool is_cut(const TileDetection& one, const Box& whole, float margin) {
  const Box& box = one.box;
  const Box& view = one.view;
  return (view.x1 > 0 && box.x1 < view.x1 + margin) || (view.x2 < whole.x2 && box.x2 > view.x2 - margin) ||
         (view.y1 > 0 && box.y1 < view.y1 + margin) || (view.y2 < whole.y2 && box.y2 > view.y2 - margin);
}

Box part_within(const Box& box, const Box& view) {
  const auto across = [&](float x) { return std::clamp(x, view.x1, view.x2); };
  const auto down = [&](float y) { return std::clamp(y, view.y1, view.y2); };
  return {across(box.x1), down(box.y1), across(box.x2), down(box.y2)};
}

Box box_around(const Box& a, const Box& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

/// Two detections are of one object if they agree where both views look. Within a view, the model has decided.
bool is_same_object(const TileDetection& a, const TileDetection& b) {
  return a.class_index == b.class_index && a.view != b.view &&
         iou(part_within(a.box, b.view), part_within(b.box, a.view)) > 0.5F;
}

}  // namespace

std::vector<Box> tiles_of(Size image, int side) {
  std::vector<Box> tiles;
  for (const int y : tile_starts(image.height, side)) {
    for (const int x : tile_starts(image.width, side)) {
      tiles.push_back(clip(
          Box{static_cast<float>(x), static_cast<float>(y), static_cast<float>(x + side), static_cast<float>(y + side)},
          image));
    }
  }
  return tiles;
}

float longest_in_a_tile(int side) { return static_cast<float>(side) / overlap_parts - 2 * margin_of(side); }

TileDetection in_image(TileDetection detection, Size image) {
  const Box& view = detection.view;
  detection.box = Affine{1, 1, view.x1, view.y1} * detection.box;
  if (const Rle* mask = detection.rle())
    detection.mask = rle_placed(*mask, static_cast<int>(view.x1), static_cast<int>(view.y1), image);
  return detection;
}

std::vector<TileDetection> merge_tiles(std::vector<TileDetection> detections, Size image, int side) {
  const Box whole{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
  const float margin = margin_of(side);
  std::erase_if(detections, [&](const TileDetection& one) {
    return one.view == whole && std::max(one.box.width(), one.box.height()) < longest_in_a_tile(side);
  });
  // Whole objects in tiles come first, since those are seen in the most detail, and pieces last.
  const auto standing = [&](const TileDetection& one) {
    return is_cut(one, whole, margin) ? 2 : one.view == whole ? 1 : 0;
  };
  std::ranges::stable_sort(detections, {},
                           [&](const TileDetection& one) { return std::pair(standing(one), -one.score); });

  std::vector<TileDetection> kept;
  std::vector<std::vector<TileDetection>> pieced;
  for (TileDetection& one : detections) {
    const auto same = [&](const TileDetection& other) { return is_same_object(one, other); };
    const bool is_piece = standing(one) == 2;
    const auto covers = [&](const TileDetection& other) {
      return same(other) || (is_piece && one.class_index == other.class_index && one.view != other.view &&
                             intersection_area(one.box, other.box) > 0.7F * one.box.area());
    };
    if (std::ranges::any_of(kept, covers)) continue;
    if (!is_piece) {
      kept.push_back(std::move(one));
      continue;
    }
    const auto apart =
        std::ranges::partition(pieced, [&](const auto& pieces) { return std::ranges::none_of(pieces, same); });
    std::vector<TileDetection> joined{std::move(one)};
    for (auto& pieces : apart) std::ranges::move(pieces, std::back_inserter(joined));
    pieced.erase(apart.begin(), apart.end());
    pieced.push_back(std::move(joined));
  }
  for (const std::vector<TileDetection>& pieces : pieced) {
    TileDetection& all = kept.emplace_back(pieces[0]);
    for (const TileDetection& piece : std::span(pieces).subspan(1)) {
      all.score = std::max(all.score, piece.score);
      all.box = box_around(all.box, piece.box);
      if (all.rle() != nullptr && piece.rle() != nullptr) all.mask = rle_union(*all.rle(), *piece.rle());
    }
  }
  std::ranges::stable_sort(kept, std::greater(), &TileDetection::score);
  return kept;
}

std::vector<Instance> merged_views(std::vector<TileDetection> detections, Size image, int side,
                                   int64_t detection_limit) {
  std::ranges::stable_sort(detections, std::greater(), &TileDetection::score);
  detections.resize(std::min<size_t>(detections.size(), std::max<int64_t>(15'000, 3 * detection_limit)));
  for (TileDetection& one : detections) one = in_image(std::move(one), image);
  std::vector<Instance> merged;
  for (TileDetection& one : merge_tiles(std::move(detections), image, side))
    merged.push_back(std::move(static_cast<Instance&>(one)));
  return merged;
}

}  // namespace lanner
