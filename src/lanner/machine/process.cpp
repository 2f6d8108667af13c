#include "lanner/machine/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <thread>

#include "lanner/base/diagnostic.h"
#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"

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

std::string describe(const Death& death) {
  if (death.cause == Death::Cause::device) return "lost the use of its device";
  if (death.cause == Death::Cause::crash) {
    return fmt::format("crashed with signal {} ({})", death.signal, ::strsignal(death.signal));
  }
  return fmt::format("was killed{} for lack of memory, with {} resident", death.memory_confirmed ? "" : ", probably",
                     format_bytes(death.peak_resident_bytes));
}

FolderLock::FolderLock(const fs::path& folder, double patience_seconds) {
  const fs::path file = folder / ".lock";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error.value());
  descriptor_ = open_to_write(file, O_RDWR);

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience_seconds);
  while (::flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(Failure::refused, "run-in-use", fmt::format("another Lanner process is working in {}", folder.string()),
           "wait for it or stop it, or choose another folder with --out", {.file = file});
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace lanner
