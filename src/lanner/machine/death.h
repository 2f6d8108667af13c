#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace lanner {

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

}  // namespace lanner
