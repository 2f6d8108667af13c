#include "lanner/runtime/budget.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "lanner/base/units.h"
#include "lanner/kernels/parallel.h"
#include "lanner/machine/probe.h"
#include "lanner/memory/pool.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

using c10::Device;

TEST(DeviceBudget, IsACapWhileItLives) {
  const auto allocate = [] { at::empty({1 << 20}, Device("sim:0")); };
  {
    const Budget budget(Device("sim:0"), 1 << 20);
    EXPECT_FALSE(has_memory_for(allocate));
  }
  EXPECT_TRUE(has_memory_for(allocate));
}

/// A budget with 256 MiB for the pool, and memory outside the pool that nothing has planned for.
class HostBudget : public testing::Test {
 protected:
  void grow_heap() {
    heap_.assign(192 * mebibyte, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  static int64_t own_bytes() {
    host_pool().reset_peak();
    return Budget(Device("cpu"), Pool::no_cap).rehearse(0, [] {}).value().needed_bytes;
  }

  Budget budget_{Device("cpu"), own_bytes() + 256 * mebibyte};
  std::vector<char> heap_;
};

TEST_F(HostBudget, EndsARehearsalBeforeTheProcessPassesIt) {
  int64_t peak = 0;
  EXPECT_FALSE(budget_.rehearse(0, [&] {
    grow_heap();
    for (std::vector<at::Tensor> held; held.size() < 60; peak = resident_bytes()) held.push_back(at::ones({1 << 20}));
  }));
  EXPECT_LE(peak, budget_.bytes());
}

TEST_F(HostBudget, GivesIdlePagesBackWhenTheHeapGrows) {
  at::ones({60 << 20});
  grow_heap();
  ASSERT_GT(resident_bytes(), budget_.bytes());
  at::ones({1 << 20});
  EXPECT_LE(resident_bytes(), budget_.bytes());
}

TEST_F(HostBudget, LetsRehearsedWorkTakeAFewMorePages) {
  const auto work = [](int64_t mebibytes) { return [=] { at::ones({mebibytes * mebibyte}, at::kByte); }; };
  int64_t most = 512;
  while (most > 0 && !budget_.rehearse(0, work(most))) --most;
  budget_.enforce(0);
  EXPECT_FALSE(has_memory_for(work(most + 12)));
  budget_.enforce(0, Margin::part);
  EXPECT_TRUE(has_memory_for(work(most + 12)));
  EXPECT_FALSE(has_memory_for(work(most + 24)));
  budget_.enforce(64 * mebibyte, Margin::part);
  EXPECT_FALSE(has_memory_for(work(most)));
  budget_.enforce(64 * mebibyte, Margin::none);
  EXPECT_TRUE(has_memory_for(work(most)));
  EXPECT_FALSE(has_memory_for(work(budget_.bytes() / mebibyte)));
}

TEST_F(HostBudget, CountsWhatALaterRehearsalLeavesBesideAnEarlierOne) {
  const Rehearsal first = budget_.rehearse(0, [] { at::ones({32 << 20}); }).value();
  EXPECT_EQ(budget_.as_of_now(first).needed_bytes, first.needed_bytes);
  ASSERT_TRUE(budget_.rehearse(0, [&] { grow_heap(); }));
  const Rehearsal later = budget_.as_of_now(first);
  EXPECT_GT(later.needed_bytes, budget_.bytes());
  EXPECT_EQ(budget_.as_of_now(later, mebibyte).needed_bytes, later.needed_bytes + mebibyte);
}

TEST(HostPool, TakesNothingFromTheHostProgramsOtherThreads) {
  const auto fits = [] { return has_memory_for([] { at::empty({64 << 20}, at::kByte); }); };
  host_pool().set_cap(host_pool().usage().used_bytes + (16 << 20));
  EXPECT_FALSE(fits());
  EXPECT_TRUE(std::async(std::launch::async, fits).get());
  outside_the_pool([&] { EXPECT_TRUE(fits()); });
  std::atomic<int> team_threads_that_fit = 0;
  kernels::run_tasks(64, 0, [&](int64_t, float*) { team_threads_that_fit += fits() ? 1 : 0; });
  EXPECT_EQ(team_threads_that_fit, 0);
  host_pool().set_cap(Pool::no_cap);
}

}  // namespace
}  // namespace lanner
