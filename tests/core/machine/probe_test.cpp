#include "lanner/machine/probe.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "lanner/base/units.h"
#include "lanner/machine/process.h"
#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

using support::ScratchFolder;
using support::thrown_by;

/// A made-up /proc and /sys, of a machine with 1,024,000 bytes available.
class MockMachine : public testing::Test {
 protected:
  MockMachine() { write_file(root_ / "proc/meminfo", "MemTotal: 4000 kB\nMemFree: 10 kB\nMemAvailable:    1000 kB\n"); }

  void join(std::string_view groups, std::string_view mounts) {
    write_file(root_ / "proc/self/cgroup", groups);
    write_file(root_ / "proc/self/mountinfo", mounts);
  }
  void join_unified(const std::string& group) {
    join("0::" + group + "\n",
         "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 none rw\n");
  }
  void set(const std::string& file, std::string_view text) { write_file(root_ / "sys/fs/cgroup" / file, text); }
  int64_t available() const { return available_memory_bytes(root_.path()); }

  ScratchFolder root_;
};

TEST_F(MockMachine, WithoutLimitsTheMachineDecides) {
  EXPECT_EQ(available(), 1'024'000);
  join_unified("/job");
  set("job/memory.max", "max\n");
  set("job/memory.current", "5000\n");
  EXPECT_EQ(available(), 1'024'000);
}

TEST_F(MockMachine, TheTightestAncestorDecidesAndCacheIsFreeUnlessItIsInUse) {
  join_unified("/job/step/task");
  set("job/step/task/memory.max", "800000\n");
  set("job/step/task/memory.current", "1000\n");
  set("job/memory.max", "900000\n");
  set("job/memory.current", "700000\n");
  set("job/memory.stat", "anon 1\nfile 500000\nactive_file 100000\ninactive_file 300000\nfile_mapped 30000\n");
  EXPECT_EQ(available(), 570'000);
  set("job/step/memory.high", "200000\n");
  EXPECT_EQ(available(), 200'000);
  set("job/step/memory.current", "250000\n");
  EXPECT_EQ(available(), 0);
}

TEST_F(MockMachine, AHybridMachineKeepsMemoryOnVersionOne) {
  join("0::/\n4:memory:/slurm/job\n3:cpu,cpuacct:/slurm\n2:cpuset:/other\n",
       "2 1 0:2 / /sys/fs/cgroup/unified rw - cgroup2 none rw\n"
       "3 1 0:3 / /sys/fs/cgroup/cpuset rw - cgroup none rw,cpuset\n"
       "4 1 0:4 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup none rw,cpu,cpuacct\n"
       "5 1 0:5 / /sys/fs/cgroup/memory rw - cgroup none rw,memory\n");
  set("memory/memory.limit_in_bytes", "9223372036854771712\n");
  set("memory/slurm/job/memory.limit_in_bytes", "600000\n");
  set("memory/slurm/job/memory.usage_in_bytes", "300000\n");
  set("memory/slurm/job/memory.stat", "inactive_file 5\ntotal_inactive_file 100000\n");
  set("memory/slurm/job/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
  set("cpu,cpuacct/slurm/cpu.cfs_quota_us", "50000\n");
  set("cpu,cpuacct/slurm/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available(), 400'000);
  EXPECT_EQ(available_cpus(root_.path()), 1);
  EXPECT_EQ(out_of_memory_kills(root_.path()), 2);
}

TEST_F(MockMachine, AContainerSeesOnlyItsOwnBranch) {
  join("4:memory:/docker/my box\n", "5 1 0:5 /docker/my\\040box /sys/fs/cgroup/memory ro - cgroup none rw,memory\n");
  set("memory/memory.limit_in_bytes", "9223372036854771712\n");
  set("memory/memory.stat", "hierarchical_memory_limit 300000\n");
  EXPECT_EQ(available(), 300'000);
}

TEST_F(MockMachine, AQuotaOnlyLowersTheProcessorCount) {
  const int affinity = available_cpus(root_.path());
  join_unified("/job/step");
  set("job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(available_cpus(root_.path()), affinity);
  set("job/cpu.max", "150000 100000\n");
  EXPECT_EQ(available_cpus(root_.path()), std::min(affinity, 2));
  set("cpu.max", "10000 100000\n");
  EXPECT_EQ(available_cpus(root_.path()), 1);
}

TEST(Probe, ResidentMemoryFollowsWhatIsTouched) {
  constexpr int64_t size = 64 * mebibyte;
  const int64_t before = resident_bytes();
  void* block = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(block, 1, size);
  EXPECT_GT(resident_bytes(), before + size * 3 / 4);
  ::munmap(block, size);
  EXPECT_GT(peak_resident_bytes(), before + size * 3 / 4);
}

TEST(Probe, FreeDiskIsThatOfTheNearestFolderThatExists) {
  const ScratchFolder folder;
  const int64_t bytes = free_disk_bytes(folder / "not/yet/there");
  EXPECT_GT(bytes, 0);
  EXPECT_LE(static_cast<uintmax_t>(bytes), fs::space(folder.path()).capacity);
}

TEST(FolderLock, RefusesASecondHolderUntilTheFirstIsGone) {
  const ScratchFolder folder;
  const auto lock_again = [&] { const FolderLock lock(folder / "run", 0); };
  {
    const FolderLock first(folder / "run");
    EXPECT_EQ(thrown_by(lock_again).code, "run-in-use");
  }
  EXPECT_EQ(thrown_by(lock_again).code, "");
}

TEST(FolderLock, AKilledHolderLeavesNoLock) {
  const ScratchFolder folder;
  const pid_t holder = ::fork();
  if (holder == 0) {
    const FolderLock lock(folder.path());
    static_cast<void>(std::raise(SIGKILL));
  }
  ::waitpid(holder, nullptr, 0);
  ASSERT_TRUE(fs::exists(folder / ".lock"));
  EXPECT_EQ(thrown_by([&] { const FolderLock lock(folder.path(), 0); }).code, "");
}

}  // namespace
}  // namespace lanner
