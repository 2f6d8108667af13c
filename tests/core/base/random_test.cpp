#include "lanner/base/random.h"

#include <gtest/gtest.h>

#include <array>
#include <set>

namespace lanner {
namespace {

TEST(Random, ScrambleIsSplitMix64) { EXPECT_EQ(scramble(0), 0xe220a8397b1dcdaf); }

TEST(Random, EveryPartOfTheKeyMatters) {
  std::set<uint64_t> firsts;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    for (uint64_t position = 0; position < 20; ++position) {
      for (const char* purpose : {"flip", "scale"}) firsts.insert(Random(seed, position, purpose).next());
    }
  }
  EXPECT_EQ(firsts.size(), 800U);
}

TEST(Random, ADrawCanBeHadWithoutThoseBeforeIt) {
  Random random(1, 2, "test");
  for (uint64_t i = 0; i < 10; ++i) EXPECT_EQ(random.next(), Random(1, 2, "test").at(i));
}

TEST(Random, UniformFillsItsRangeEvenly) {
  Random random(3, 0, "test");
  std::array<int, 10> counts{};
  for (int i = 0; i < 50'000; ++i) ++counts.at(static_cast<size_t>(random.uniform(5, 15)) - 5);
  for (const int count : counts) EXPECT_NEAR(count, 5000, 300);
}

TEST(Random, ShuffleReachesEveryOrder) {
  std::set<std::vector<int>> orders;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    std::vector<int> items = {0, 1, 2, 3};
    Random(seed, 0, "test").shuffle(items);
    ASSERT_EQ(std::set<int>(items.begin(), items.end()).size(), 4U);
    orders.insert(items);
  }
  EXPECT_EQ(orders.size(), 24U);
}

}  // namespace
}  // namespace lanner
