#include "lanner/memory/pool.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "lanner/base/random.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

TEST(Pool, BlocksKeepTheirBytesAndResidentMemoryStaysBounded) {
  constexpr int64_t cap = 96 * mebibyte;
  Pool pool;
  pool.set_cap(cap);
  Random random(1, 0, "pool");
  std::vector<std::string_view> live;
  int refusals = 0;
  const auto release = [&](size_t index) {
    const std::string_view block = live[index];
    for (size_t at = 0; at < block.size(); at += 4093) ASSERT_EQ(block[at], block.back());
    pool.release(const_cast<char*>(block.data()));
    live.erase(live.begin() + static_cast<int64_t>(index));
  };
  for (int round = 0; round < 1500; ++round) {
    if (!live.empty() && random.chance(0.45)) {
      release(random.below(std::ssize(live)));
      continue;
    }
    const auto bytes = static_cast<size_t>(std::exp2(random.uniform(4, 24)));
    try {
      auto* block = static_cast<char*>(pool.allocate(bytes));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0U);
      std::memset(block, 1 + round % 100, bytes);
      live.emplace_back(block, bytes);
    } catch (const OutOfMemory&) {
      ++refusals;
    }
    const PoolUsage usage = pool.usage();
    ASSERT_LE(usage.used_bytes, usage.resident_bytes);
    ASSERT_LE(usage.resident_bytes, std::min(cap, Pool::resident_limit(usage.peak_used_bytes)));
  }
  EXPECT_GT(refusals, 0);
  while (!live.empty()) release(0);
  EXPECT_EQ(pool.usage().used_bytes, 0);
  pool.release(pool.allocate(cap));  // the holes have merged again
}

TEST(Pool, ReusesPagesAndGivesThemBackOnRequest) {
  Pool pool;
  void* first = pool.allocate(10 * mebibyte);
  pool.release(first);
  EXPECT_EQ(pool.usage().resident_bytes, 10 * mebibyte);
  void* second = pool.allocate(8 * mebibyte);
  EXPECT_EQ(second, first);
  pool.release(second);
  pool.reset_peak();
  EXPECT_EQ(pool.usage().resident_bytes, 0);
}

}  // namespace
}  // namespace lanner
