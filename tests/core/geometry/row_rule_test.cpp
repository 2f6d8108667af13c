#include "lanner/geometry/row_rule.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/dataset/stacked_classes.h"

namespace lanner {
namespace {

TEST(RowRule, ItsGridAgreesWithALookAtEveryPair) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed, 0, "rows");
    const auto draw = [&](double high) { return static_cast<float>(random.uniform(0, high)); };
    std::vector<Instance> found;
    for (int i = 0; i < 200; ++i) {
      const float side = i % 10 == 0 ? 150 : 20;
      const float x = 20 * std::floor(draw(6)) + draw(side / 5);
      const float y = 20 * std::floor(draw(6)) + draw(side / 5);
      found.push_back({static_cast<int>(random.below(3)), {x, y, x + side, y + side}});
    }
    const RowRule rule{{{0, 1}}, true, seed % 2 == 0};
    std::vector<bool> wanted;
    for (const Instance& one : found) {
      bool stays = true;
      for (size_t i = 0; i < wanted.size(); ++i) {
        const bool may_stack =
            found[i].class_index == one.class_index ? seed % 2 == 1 : found[i].class_index + one.class_index == 1;
        stays &= !wanted[i] || may_stack || iou(found[i].box, one.box) <= 0.7;
      }
      wanted.push_back(stays);
    }
    ASSERT_GT(std::ranges::count(wanted, false), 20);
    EXPECT_EQ(gets_a_row(found, rule), wanted) << seed;
  }
}

TEST(StackedClasses, AreAHabitOfTheLabelsAndNoSlip) {
  Split split;
  const Box box{0, 0, 10, 10}, apart{20, 0, 30, 10};
  for (int i = 0; i < 60; ++i) {
    std::vector<Instance> objects{{0, box}, {1, i % 4 == 0 ? box : apart}, {2, i < 2 ? box : Box{0, 20, 10, 30}}};
    split.images.push_back({.objects = std::move(objects)});
  }
  EXPECT_EQ(stacked_classes(split), (ClassPairs{{0, 1}}));
}

}  // namespace
}  // namespace lanner
