#include "lanner/machine/probe.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/files.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

bool lists(std::string_view comma_separated, std::string_view name) {
  return fmt::format(",{},", comma_separated).find(fmt::format(",{},", name)) != std::string::npos;
}

struct Membership {
  bool version_1 = false;
  fs::path group;
};

/// Lines read "ID:CONTROLLERS:GROUP", with no controllers for version 2.
std::optional<Membership> find_membership(std::string_view controller, const fs::path& root) {
  std::optional<Membership> unified;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (lists(controllers, controller)) return Membership{true, group};
    if (controllers.empty()) unified = Membership{false, group};
  }
  return unified;
}

/// mountinfo writes spaces and backslashes as a backslash and three octal digits.
std::string unescape(std::string text) {
  for (size_t at = text.find('\\'); at != std::string::npos && at + 3 < text.size(); at = text.find('\\', at + 1)) {
    text.replace(at, 4, 1,
                 static_cast<char>((text[at + 1] - '0') * 64 + (text[at + 2] - '0') * 8 + text[at + 3] - '0'));
  }
  return text;
}

/// The folders whose limits bind this process for one controller: its own cgroup, then each visible ancestor.
/// `controller` is "memory" or "cpu". Version 1 wins on a hybrid machine. Empty where there are no cgroups.
std::vector<fs::path> cgroup_folders(std::string_view controller, const fs::path& root) {
  const auto membership = find_membership(controller, root);
  if (!membership) return {};
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped, mounted_group, mount_point, type, options;
    fields >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (membership->version_1 ? type != "cgroup" || !lists(options, controller) : type != "cgroup2") continue;

    // A container mounts only its own branch of the tree.
    const fs::path below = membership->group.lexically_relative(unescape(mounted_group));
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<fs::path> folders = {root / fs::path(unescape(mount_point)).relative_path()};
    for (const fs::path& part : below) {
      if (part != ".") folders.insert(folders.begin(), folders.front() / part);
    }
    return folders;
  }
  return {};
}

constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

/// A file's first word as a number. Nothing for a missing file or the word "max".
std::optional<int64_t> read_number(const fs::path& file) {
  int64_t number = 0;
  if (std::ifstream(file) >> number) return number;
  return std::nullopt;
}

/// The number after `key` in a file of "key number" lines.
std::optional<int64_t> read_field(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    int64_t number = 0;
    if (line.starts_with(key) && std::istringstream(line) >> name >> number && name == key) return number;
  }
  return std::nullopt;
}

/// Reading a dataset fills a cgroup with file pages, active and inactive, which the kernel takes back on demand. Shared
/// memory and tmpfs are on neither list. Active pages that a process has mapped are in use.
int64_t memory_headroom(const fs::path& group) {
  const fs::path statistics = group / "memory.stat";
  // Above memory.high the kernel throttles a process nearly to a halt, so that is a limit too.
  const int64_t limit = std::min({read_number(group / "memory.max").value_or(unlimited),
                                  read_number(group / "memory.high").value_or(unlimited),
                                  read_number(group / "memory.limit_in_bytes").value_or(unlimited),
                                  read_field(statistics, "hierarchical_memory_limit").value_or(unlimited)});
  const int64_t usage =
      read_number(group / "memory.current").value_or(read_number(group / "memory.usage_in_bytes").value_or(0));
  const auto figure = [&](const std::string& name) {
    return read_field(statistics, "total_" + name).value_or(read_field(statistics, name).value_or(0));
  };
  const int64_t mapped = figure("mapped_file") + figure("file_mapped");
  const int64_t cache = figure("inactive_file") + std::max<int64_t>(0, figure("active_file") - mapped);
  return std::max<int64_t>(0, limit - std::max<int64_t>(0, usage - cache));
}

int64_t cpu_quota(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = read_number(group / "cpu.cfs_quota_us").value_or(0);
    period = read_number(group / "cpu.cfs_period_us").value_or(0);
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : unlimited;
}

double seconds_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

}  // namespace

int64_t available_memory_bytes(const fs::path& root) {
  const auto available = read_field(root / "proc/meminfo", "MemAvailable:");
  int64_t bytes = available ? *available * kibibyte : ::sysconf(_SC_AVPHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  for (const fs::path& group : cgroup_folders("memory", root)) bytes = std::min(bytes, memory_headroom(group));
  return bytes;
}

int available_cpus(const fs::path& root) {
  std::array<cpu_set_t, 8> mask{};  // 8,192 processors, the most that Linux supports
  ::sched_getaffinity(0, sizeof(mask), mask.data());
  int64_t cpus = std::max(1, CPU_COUNT_S(sizeof(mask), mask.data()));
  for (const fs::path& group : cgroup_folders("cpu", root)) cpus = std::min(cpus, cpu_quota(group));
  return static_cast<int>(cpus);
}

std::optional<int64_t> out_of_memory_kills(const fs::path& root) {
  for (const fs::path& group : cgroup_folders("memory", root)) {
    for (const char* file : {"memory.events", "memory.oom_control"}) {
      if (const auto kills = read_field(group / file, "oom_kill")) return kills;
    }
  }
  return read_field(root / "proc/vmstat", "oom_kill");
}

int64_t resident_bytes() { return read_field("/proc/self/status", "VmRSS:").value_or(0) * kibibyte; }

int64_t resident_file_bytes() { return read_field("/proc/self/status", "RssFile:").value_or(0) * kibibyte; }

int64_t peak_resident_bytes(const std::string& process) {
  return read_field("/proc/" + process + "/status", "VmHWM:").value_or(0) * kibibyte;
}

ProcessFacts facts_of_process(const std::string& process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + process + "/stat"), line);
  // Field 2 is the program's name in brackets, and may hold anything.
  const size_t start = line.find('(') + 1;
  const size_t end = line.rfind(')');
  if (end == std::string::npos) return {};
  ProcessFacts facts{line.substr(start, end - start)};
  std::istringstream fields(line.substr(end + 1));
  std::string skipped;
  fields >> skipped >> facts.parent >> skipped >> skipped >> facts.terminal;
  for (int field = 8; field < 22; ++field) fields >> skipped;
  if (double ticks = 0; fields >> ticks) facts.start_seconds = ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
  return facts;
}

int64_t free_disk_bytes(const fs::path& path) {
  std::error_code error;
  for (fs::path folder = fs::absolute(path, error);; folder = folder.parent_path()) {
    const fs::space_info space = fs::space(folder, error);
    // Some FUSE filesystems report a capacity of 0.
    if (!error)
      return space.capacity == 0 ? unlimited : static_cast<int64_t>(std::min<uintmax_t>(space.available, unlimited));
    if (!folder.has_relative_path()) return unlimited;
  }
}

double process_age_seconds() {
  static const double start = facts_of_process("self").start_seconds.value_or(seconds_since_boot());
  return std::max(0.0, seconds_since_boot() - start);
}

}  // namespace lanner
