#include "lanner/geometry/oriented_box.h"

#include <gtest/gtest.h>

#include <numbers>

#include "lanner/base/random.h"
#include "lanner/dataset/labels.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/row_rule.h"
#include "lanner/geometry/shape.h"
#include "lanner/geometry/tiles.h"

namespace lanner {
namespace {

constexpr float half_turn = std::numbers::pi_v<float>;

OrientedBox any_oriented_box(Random& random) {
  const auto draw = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
  return {draw(80, 120), draw(80, 120), draw(10, 90), draw(10, 90), draw(-7, 7)};
}

Instance oriented_object(const OrientedBox& box, float score = 1) {
  return {.box = bounds_of(box), .score = score, .oriented = canonical(box)};
}

TEST(OrientedBoxes, OverlapsAreExact) {
  EXPECT_NEAR(iou(OrientedBox{5, 5, 4, 4, 0}, {5, 5, 4, 4, half_turn / 4}), std::sqrt(0.5), 1e-6);
  EXPECT_NEAR(iou(OrientedBox{5, 5, 4, 2, 1}, {5, 5, 4, 2, 1 + half_turn / 2}), 1.0 / 3, 1e-6);
  EXPECT_EQ(iou(OrientedBox{0, 0, 40, 2, 0.8F}, {5, 0, 40, 2, 0.8F}), 0);
}

TEST(OrientedBoxes, EveryFormIsTheSameRectangle) {
  Random random(0, 0, "oriented");
  for (int trial = 0; trial < 300; ++trial) {
    const OrientedBox box = any_oriented_box(random), own = canonical(box);
    EXPECT_GE(own.width, own.height);
    EXPECT_LT(std::abs(own.radians), std::numbers::pi / 2);
    const double wanted = random.uniform(-7, 7);
    EXPECT_LE(std::abs(form_nearest(box, wanted).radians - wanted), half_turn / 4 + 1e-5);
    for (const OrientedBox& form : {own, form_nearest(box, wanted), smallest_rectangle(corners_of(box)).value()})
      EXPECT_GT(iou(form, box), 0.9999);
  }
  EXPECT_LT(canonical({0, 0, 2, 4, 0}).radians, 0);
}

TEST(OrientedBoxes, MoveAsTheirCornersDo) {
  Random random(1, 0, "oriented");
  for (int trial = 0; trial < 100; ++trial) {
    OrientedBox box = any_oriented_box(random);
    if (trial % 3 == 0) box.height = box.width;
    const Affine map = Affine::rotation(random.uniform(-3, 3), {9, 4}) * Affine{trial % 2 == 0 ? 1.5 : -1.5, 1.5, 3, 7};
    std::array corners = corners_of(box);
    for (Point& corner : corners) corner = map.map(corner);
    EXPECT_GT(iou(map * box, smallest_rectangle(corners).value()), 0.9999);
  }
}

TEST(OrientedBoxes, ARasterMaskGivesItsRectangle) {
  const OrientedBox box{100, 100, 120, 40, 0.5F};
  EXPECT_GT(iou(smallest_rectangle(Mask(rasterise({outline_of(box)}, {200, 200}))).value(), box), 0.93);
  EXPECT_FALSE(smallest_rectangle(Mask(Polygons{{0, 0, 1, 1, 2, 2}})));
}

TEST(OrientedBoxes, KeepTheirShapeWhereTheFrameCutsThem) {
  const Warped cut = warp(oriented_object({50, 50, 60, 10, 0.5F}), {1, 1, -50, 0}, {100, 100});
  EXPECT_GT(iou(cut.object.oriented.value(), {0, 50, 60, 10, 0.5F}), 0.9999);
  EXPECT_NEAR(cut.visible_share, 0.5, 1e-4);
  EXPECT_EQ(cut.object.box.x1, 0);
}

TEST(OrientedBoxes, ThoseThatCrossEachGetARow) {
  const std::vector found{oriented_object({50, 50, 60, 10, 0.78F}), oriented_object({50, 50, 60, 10, -0.78F}),
                          oriented_object({50, 50, 58, 10, 0.8F})};
  EXPECT_EQ(gets_a_row(found, {}), (std::vector{true, true, false}));
}

TEST(OrientedBoxes, PiecesInTilesAreJoined) {
  const OrientedBox whole{90, 50, 150, 8, 0.2F};
  const auto piece = [&](float along, const Box& window) {
    Instance own = oriented_object({whole.x + along * std::cos(0.2F), whole.y + along * std::sin(0.2F), 86, 8, 0.2F});
    return TileDetection{own, window};
  };
  const auto merged = merge_tiles({piece(-32, {0, 0, 100, 100}), piece(32, {80, 0, 180, 100})}, {180, 100}, 100);
  ASSERT_EQ(merged.size(), 1);
  EXPECT_GT(iou(merged[0].oriented.value(), whole), 0.99);
}

}  // namespace
}  // namespace lanner
