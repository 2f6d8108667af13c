// What every row of the table of shapes must hold.

#include "lanner/geometry/shape.h"

#include <gtest/gtest.h>

#include <numbers>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"

namespace lanner {
namespace {

constexpr Size shapes_image{200, 160};

/// A label with every shape, which fills the lower left half of its box.
Instance label_with_every_shape(Random& random) {
  const auto whole = [&](int low, int high) { return static_cast<float>(low + random.below(high - low)); };
  const Box box{whole(40, 70), whole(40, 60), whole(100, 130), whole(90, 120)};
  const auto skeleton =
      std::make_shared<Skeleton>(Skeleton{{"top", "left", "right"}, {}, {0, 2, 1}, {0.05, 0.05, 0.05}});
  return {
      .class_index = 3,
      .box = box,
      .mask = Polygons{{box.x1, box.y1, box.x2, box.y2, box.x1, box.y2}},
      .oriented = canonical(turned(box)),
      .pose = std::make_shared<Pose>(Pose{skeleton, {{box.x1, box.y1, 2}, {box.x1, box.y2, 1}, {box.x2, box.y2, 2}}})};
}

TEST(Shapes, PairsChangePlacesUnderEveryMapThatMirrorsAndNoOther) {
  Random random(3, 0, "shapes");
  Instance label = label_with_every_shape(random);
  const auto left_is_hidden = [&](const Affine& map) {
    return warp(label, map, {200, 200}).object.pose->points[1].score == 1;
  };
  const Affine mirror{-1, 1, 200, 0}, upside_down{1, -1, 0, 200}, transposed{0, 0, 0, 0, 1, 1};
  for (const Affine& map : {mirror, upside_down, transposed}) EXPECT_FALSE(left_is_hidden(map));
  for (const Affine& map : {Affine(), mirror * upside_down, mirror * transposed}) EXPECT_TRUE(left_is_hidden(map));

  const Instance cut = warp(label, {}, {90, 200}).object;
  EXPECT_TRUE(cut.pose->points[1].is_there());
  EXPECT_FALSE(cut.pose->points[2].is_there());

  Skeleton unpaired = *label.pose->skeleton;
  unpaired.mirror.clear();
  label.pose = std::make_shared<Pose>(Pose{std::make_shared<Skeleton>(unpaired), label.pose->points});
  EXPECT_EQ(warp(label, mirror, {200, 200}).object.pose, nullptr);
}

TEST(Shapes, AreInTheOrderOfTheirTasksAndEachTaskKeepsItsOwn) {
  Random random(0, 0, "shapes");
  for (const Shape& shape : all_shapes()) {
    EXPECT_EQ(&shape_of(shape.task), &shape);
    Instance object = label_with_every_shape(random);
    ASSERT_TRUE(shape.is_in(object)) << shape.name;
    keep_shapes_of(shape.task, object);
    for (const Shape& other : all_shapes())
      EXPECT_EQ(other.is_in(object), &other == &shape || &other == &box_shape()) << shape.name << ", " << other.name;
  }
}

TEST(Shapes, AWarpAndItsInverseGiveTheObjectBack) {
  Random random(1, 0, "shapes");
  for (int trial = 0; trial < 50; ++trial) {
    const Instance label = label_with_every_shape(random);
    const Affine map = Affine::rotation(random.uniform(-std::numbers::pi, std::numbers::pi), {200, 200}) *
                       Affine{trial % 2 == 0 ? 2.0 : -2.0, 2, trial % 2 == 0 ? 30.0 : 370.0, 40};
    const Warped there = warp(label, map, {400, 400});
    EXPECT_NEAR(there.visible_share, 1, 0.02);
    const Instance back = warp(there.object, map.inverse(), shapes_image).object;
    EXPECT_EQ(back.class_index, 3);
    EXPECT_LT(greatest_gap(back.box, label.box), 4);
    for (const Shape& shape : all_shapes().subspan(1)) {
      const Instance truth = shape.as_truth(label, shapes_image);
      EXPECT_GT(shape.overlap(back, shape.area(back), truth, shape.area(truth)), 0.9) << shape.name;
    }
  }
}

TEST(Shapes, ACutObjectIsMeasuredByItsFinestShape) {
  const Instance label{.box = {0, 0, 100, 100}, .mask = Polygons{{0, 0, 100, 100, 0, 100}}};
  const Warped right_half = warp(label, {1, 1, -50, 0}, {50, 100});
  EXPECT_FLOAT_EQ(right_half.box_share, 0.5F);
  EXPECT_NEAR(right_half.visible_share, 0.25, 0.01);
  EXPECT_LE(greatest_gap(right_half.object.box, {0, 50, 50, 100}), 1);
}

TEST(Shapes, AShiftIsAWarpByWholePixels) {
  Random random(2, 0, "shapes");
  const Instance object = warp(label_with_every_shape(random), {}, shapes_image).object;
  Instance shifted = object;
  shift(shifted, 30, 7, {300, 200});
  const Instance warped = warp(object, {1, 1, 30, 7}, {300, 200}).object;
  for (const Shape& shape : all_shapes()) {
    Json own, wanted;
    shape.add_json(shifted, own);
    shape.add_json(warped, wanted);
    EXPECT_FALSE(own.empty());
    EXPECT_EQ(own, wanted) << shape.name;
    EXPECT_NE(shape.text(shifted), shape.text(object)) << shape.name;
  }
}

TEST(Shapes, ALabelWithoutOneIsARegionToIgnoreInItsEvaluation) {
  // An upright box is an oriented one.
  for (const Shape& shape : all_shapes().subspan(1))
    EXPECT_EQ(shape.as_truth({.box = {10, 10, 40, 40}}, shapes_image).crowd, shape.task != Task::oriented)
        << shape.name;
}

}  // namespace
}  // namespace lanner
