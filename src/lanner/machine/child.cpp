#include "lanner/machine/child.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "lanner/base/stopwatch.h"

namespace lanner {

ChildResult run_in_child(const std::function<std::string()>& work, double seconds) {
  std::array<int, 2> ends{};
  const pid_t child = ::pipe(ends.data()) == 0 ? ::fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a process");
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      ::dprintf(ends[1], "%s", work().c_str());
    } catch (...) {
      std::abort();  // or it would unwind into the parent's code
    }
    ::_exit(0);
  }
  ::close(ends[1]);
  ChildResult result;
  const Stopwatch watch;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 1; count != 0 && !result.timed_out; result.timed_out = count != 0 && watch.seconds() > seconds) {
    pollfd readable{ends[0], POLLIN};
    count = ::poll(&readable, 1, 50) > 0 ? ::read(ends[0], buffer.data(), buffer.size()) : -1;
    if (count > 0) result.output.append(buffer.data(), count);
  }
  ::close(ends[0]);
  // A process that is stuck in the driver may not die, so that one is not waited for.
  if (result.timed_out) ::kill(child, SIGKILL);
  int status = 0;
  if (!result.timed_out && ::waitpid(child, &status, 0) == child && WIFSIGNALED(status))
    result.signal = WTERMSIG(status);
  return result;
}

}  // namespace lanner
