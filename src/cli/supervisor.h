#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lanner/machine/process.h"

namespace lanner::cli {

constexpr int most_restarts = 3;

/// The exit status with which the work asks for a new process. Users never see it.
constexpr int device_poisoned_status = 86;

struct Attempt {
  Deaths deaths;
  /// True once SIGINT, SIGTERM or SIGUSR1 has reached the supervisor or any of its children.
  std::function<bool()> stop_requested;
};

/// From now on SIGINT, SIGTERM and SIGUSR1 only ask to stop. Gives a function that tells whether one has.
/// `with_hang_up` adds SIGHUP.
std::function<bool()> catch_stop_signals(bool with_hang_up = false);

/// Runs `work` in a child process and gives its exit code. A child that is killed, crashes or loses its device is
/// replaced, `most_restarts` times at most; after that this throws. So does the first death of a rank, which
/// cannot join the others again. The child dies with its parent.
/// Call it before any thread or device is started. `work` must not throw, and must flush what it writes.
int supervise(const std::function<int(const Attempt&)>& work, bool is_rank = false);

/// Ends the process without static destructors, which take longer in LibTorch than a short command does, and a crash in
/// which would repeat work that has already been reported.
[[noreturn]] void leave(int exit_code);

/// Runs this program with `words` as `count` ranks on this machine, and gives rank 0's output and exit code as its own.
/// Stop signals are passed on. Throws `rank-lost` if a rank dies.
int run_own_ranks(int count, const std::vector<std::string>& words);

}  // namespace lanner::cli
