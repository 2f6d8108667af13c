#include "lanner/geometry/tiles.h"

#include <algorithm>

#include "lanner/geometry/box_grid.h"
#include "lanner/geometry/shape.h"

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

/// Whether it reaches an edge of its window that is not the image's.
bool is_cut(const TileDetection& one, const Box& whole, float margin) {
  const Box& box = one.box;
  const Box& window = one.window;
  return (window.x1 > 0 && box.x1 < window.x1 + margin) || (window.x2 < whole.x2 && box.x2 > window.x2 - margin) ||
         (window.y1 > 0 && box.y1 < window.y1 + margin) || (window.y2 < whole.y2 && box.y2 > window.y2 - margin);
}

Box part_within(const Box& box, const Box& window) {
  const auto across = [&](float x) { return std::clamp(x, window.x1, window.x2); };
  const auto down = [&](float y) { return std::clamp(y, window.y1, window.y2); };
  return {across(box.x1), down(box.y1), across(box.x2), down(box.y2)};
}

/// Whether a finer shape tells them apart, where both windows look.
bool shapes_differ(const TileDetection& a, const TileDetection& b) {
  return std::ranges::any_of(all_shapes(), [&](const Shape& shape) {
    return shape.is_in(a) && shape.is_in(b) && shape.differs_in(part_within(a.window, b.window), a, b);
  });
}

/// Two detections are of one object if they agree where both windows look. Within a window, the model has decided.
bool is_same_object(const TileDetection& a, const TileDetection& b) {
  // The pieces of a long, slanting object have bounds that hardly agree.
  const float least_iou = a.oriented && b.oriented ? 0 : 0.5F;
  return a.window != b.window && iou(part_within(a.box, b.window), part_within(b.box, a.window)) > least_iou &&
         !shapes_differ(a, b);
}

bool is_credible_beside(const TileDetection& one, const TileDetection& other) {
  return one.score >= credible_share * other.score;
}

/// Joins the pieces of each object that no window shows whole. They come best first.
std::vector<TileDetection> joined_pieces(std::vector<TileDetection> pieces) {
  std::vector<size_t> leaders(pieces.size());
  const auto leader_of = [&](size_t piece) {
    while (leaders[piece] != piece) piece = leaders[piece] = leaders[leaders[piece]];
    return piece;
  };
  std::vector<size_t> used;
  BoxGrid earlier(pieces);
  for (size_t i = 0; i < pieces.size(); ++i) {
    leaders[i] = i;
    std::vector<size_t> same = earlier.near(pieces[i].box);
    std::erase_if(same, [&](size_t other) {
      return pieces[other].class_index != pieces[i].class_index || !is_same_object(pieces[i], pieces[other]);
    });
    if (std::ranges::any_of(same, [&](size_t other) { return !is_credible_beside(pieces[i], pieces[other]); }))
      continue;
    for (const size_t other : same) {
      const auto [best, rest] = std::minmax({leader_of(i), leader_of(other)});
      leaders[rest] = best;
    }
    earlier.add(pieces[i].box, used.emplace_back(i));
  }
  for (const size_t i : used) {
    TileDetection& all = pieces[leader_of(i)];
    if (&all == &pieces[i]) continue;
    for (const Shape& shape : all_shapes()) {
      if (shape.is_in(all) && shape.is_in(pieces[i])) shape.join(all, pieces[i]);
    }
  }
  std::vector<TileDetection> objects;
  for (const size_t i : used) {
    if (leaders[i] == i) objects.push_back(std::move(pieces[i]));
  }
  return objects;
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
  shift(detection, static_cast<int>(detection.window.x1), static_cast<int>(detection.window.y1), image);
  return detection;
}

std::vector<TileDetection> merge_tiles(std::vector<TileDetection> detections, Size image, int side) {
  const Box whole{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
  const float margin = margin_of(side);
  std::erase_if(detections, [&](const TileDetection& one) {
    return one.window == whole && std::max(one.box.width(), one.box.height()) < longest_in_a_tile(side);
  });
  // Whole objects in tiles come first, since those are seen in the most detail, and pieces last.
  const auto standing = [&](const TileDetection& one) {
    return is_cut(one, whole, margin) ? 2 : one.window == whole ? 1 : 0;
  };
  std::ranges::stable_sort(detections, {},
                           [&](const TileDetection& one) { return std::pair(standing(one), -one.score); });

  std::vector<TileDetection> kept, pieces;
  BoxGrid grid(detections);
  for (TileDetection& one : detections) {
    const bool is_piece = standing(one) == 2;
    bool is_told = false;
    for (const size_t index : grid.near(one.box)) {
      TileDetection& other = kept[index];
      const bool of_its_class = one.class_index == other.class_index;
      if (!is_credible_beside(other, one) || !(of_its_class || is_piece)) continue;
      const bool is_same = is_same_object(one, other);
      if (is_same && of_its_class) other.score = std::max(other.score, one.score);
      is_told =
          is_same || (is_piece && of_its_class && one.window != other.window &&
                      intersection_area(one.box, other.box) > 0.7F * one.box.area() && !shapes_differ(one, other));
      if (is_told) break;
    }
    if (is_told) continue;
    if (!is_piece) grid.add(one.box, kept.size());
    (is_piece ? pieces : kept).push_back(std::move(one));
  }
  std::ranges::move(joined_pieces(std::move(pieces)), std::back_inserter(kept));
  std::ranges::stable_sort(kept, std::greater(), &TileDetection::score);
  return kept;
}

std::vector<Instance> merged_tiles(std::vector<TileDetection> detections, Size image, int side) {
  for (TileDetection& one : detections) one = in_image(std::move(one), image);
  std::vector<Instance> merged;
  for (TileDetection& one : merge_tiles(std::move(detections), image, side))
    merged.push_back(std::move(static_cast<Instance&>(one)));
  return merged;
}

}  // namespace lanner
