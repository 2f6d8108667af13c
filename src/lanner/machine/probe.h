#pragma once

#include <cstdint>
#include <optional>

#include "lanner/base/files.h"

// `root` is the folder that holds proc/ and sys/.
namespace lanner {

/// What this process could still take, beyond what it holds: the least of the machine's available memory and the
/// headroom of every cgroup above it. Swap does not count.
int64_t available_memory_bytes(const fs::path& root = "/");

/// The smaller of the affinity mask and the tightest cgroup quota, rounded up.
int available_cpus(const fs::path& root = "/");

/// How many processes the kernel has killed for memory in this cgroup, or else on this machine.
std::optional<int64_t> out_of_memory_kills(const fs::path& root = "/");

int64_t resident_bytes();
/// The part of it that is code and mapped files.
int64_t resident_file_bytes();
/// `process` is a name in /proc. 0 for one that has ended.
int64_t peak_resident_bytes(const std::string& process = "self");

struct ProcessFacts {
  std::string name;
  int parent = 0;
  int terminal = 0;
  std::optional<double> start_seconds;  ///< since the machine booted
};
ProcessFacts facts_of_process(const std::string& process);

/// What this user may still write at `path`, which need not exist yet. The largest int64 where the system cannot say.
int64_t free_disk_bytes(const fs::path& path);

/// Wall time since the program was started, loading included. A forked process keeps the age of a parent that asked.
double process_age_seconds();

}  // namespace lanner
