#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

struct ChildResult {
  std::string output;
  int signal = 0;  ///< that ended it
  bool timed_out = false;
};

/// What `work` gives in a forked process, which is killed after `seconds`. If `work` throws, it aborts.
ChildResult run_in_child(const std::function<std::string()>& work, double seconds);

/// How an earlier process of this same command ended, before the supervisor started another.
struct Death {
  enum class Cause : uint8_t {
    memory,  ///< SIGKILL, which is how the kernel ends a process when memory runs out
    crash,   ///< SIGSEGV, SIGABRT and the like
    device,  ///< it threw DevicePoisoned
  };

  Cause cause = Cause::crash;
  int signal = 0;                 ///< 0 where it exited
  bool memory_confirmed = false;  ///< the kernel counted an out-of-memory kill meanwhile
  int64_t peak_resident_bytes = 0;
};

using Deaths = std::vector<Death>;

/// Completes "the process ...": "was killed for lack of memory, with 3.1 GiB resident".
std::string describe(const Death& death);

/// The device is in a state that only a new process can clear. The supervisor starts one.
class DevicePoisoned : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Keeps a second run out of a folder, by a lock on FOLDER/.lock that the kernel releases when its holder dies.
/// Makes the folder. Throws `run-in-use` if another holder is still there after `patience_seconds`, or `cannot-write`.
/// On a filesystem without locks it holds nothing.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder, double patience_seconds = 2);

 private:
  Descriptor descriptor_;
};

}  // namespace lanner
