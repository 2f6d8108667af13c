#include "supervisor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>
#include <system_error>
#include <variant>

#include "console.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/ranks/mpi.h"
#include "lanner/ranks/team.h"

namespace lanner::cli {
namespace {

/// In memory that the supervisor shares with its children: no signal needs forwarding, one that reaches both counts
/// once, and none is lost between two children.
std::atomic<bool>* stop_flag = nullptr;

pid_t start_child(const std::function<int(const Attempt&)>& work, const Attempt& attempt) {
  const pid_t supervisor = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) {
    fail(Failure::machine, "cannot-start", fmt::format("cannot start a process: {}", std::strerror(errno)),
         "close other programs or raise the limit on processes, then run the same command again");
  }
  if (child > 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != supervisor) ::_exit(static_cast<int>(Failure::stopped));
  leave(work(attempt));
}

/// The child's exit code, or how it died.
std::variant<int, Death> run_child(const std::function<int(const Attempt&)>& work, const Attempt& attempt) {
  const auto kills_before = out_of_memory_kills();
  const pid_t child = start_child(work, attempt);
  int status = 0;
  rusage usage{};
  while (::wait4(child, &status, 0, &usage) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waiting for the child process");
  }
  Death death{.cause = Death::Cause::device, .peak_resident_bytes = usage.ru_maxrss * kibibyte};
  if (WIFEXITED(status)) {
    if (WEXITSTATUS(status) != device_poisoned_status) return WEXITSTATUS(status);
    return death;
  }
  death.signal = WTERMSIG(status);
  death.cause = death.signal == SIGKILL ? Death::Cause::memory : Death::Cause::crash;
  death.memory_confirmed = death.signal == SIGKILL && out_of_memory_kills() > kills_before;
  return death;
}

/// Other signals, such as SIGHUP, SIGQUIT and SIGXCPU, mean that someone wants the process gone.
bool deserves_restart(const Death& death) {
  for (const int signal : {0, SIGKILL, SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE}) {
    if (death.signal == signal) return true;
  }
  return false;
}

[[noreturn]] void give_up(const Deaths& deaths) {
  const Death& last = deaths.back();
  const std::string message = fmt::format("the process died {} times; the last one {}", deaths.size(), describe(last));
  if (last.cause == Death::Cause::memory) {
    fail(Failure::machine, "process-killed", message,
         "close other programs or give a smaller --memory; the same command resumes from the last checkpoint");
  }
  if (last.cause == Death::Cause::device) {
    fail(Failure::machine, "device-failed", message,
         "check the device and its driver; the same command resumes from the last checkpoint");
  }
  fail(Failure::bug, "process-crashed", message,
       "this is a fault in Lanner or a library that it uses: please report it, with the command that you ran");
}

constexpr int no_launcher = 127;
volatile std::sig_atomic_t launcher = 0;

[[noreturn]] void become_launcher(std::vector<std::string> command, int output) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::setpgid(0, 0);  // so that Ctrl-C reaches it only as a request to stop
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  ::_exit(no_launcher);
}

}  // namespace

void leave(int exit_code) {
  static_cast<void>(std::fflush(nullptr));
  // LLVM's OpenMP would leave a file of its own in /dev/shm.
  constexpr int hard_pause = 2;
  if (void* pause = ::dlsym(RTLD_DEFAULT, "kmp_set_defaults") != nullptr
                        ? ::dlsym(RTLD_DEFAULT, "omp_pause_resource_all")
                        : nullptr)
    reinterpret_cast<int (*)(int)>(pause)(hard_pause);
  ::_exit(exit_code);
}

std::function<bool()> catch_stop_signals(bool with_hang_up) {
  void* page = ::mmap(nullptr, sizeof(std::atomic<bool>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  stop_flag = new (page) std::atomic<bool>(false);
  struct sigaction action{};
  action.sa_handler = [](int) { stop_flag->store(true); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) ::sigaction(signal, &action, nullptr);
  // Under nohup it is ignored, and must stay so.
  if (with_hang_up && std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
  return [] { return stop_flag->load(); };
}

int supervise(const std::function<int(const Attempt&)>& work, bool is_rank) {
  process_age_seconds();                             // so that every child counts from the start of the command
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // an ignored SIGCHLD is inherited, and would hide exit codes
  Attempt attempt{.stop_requested = catch_stop_signals()};
  while (attempt.deaths.size() <= most_restarts) {
    const auto end = run_child(work, attempt);
    if (const int* exit_code = std::get_if<int>(&end)) return *exit_code;
    const auto& death = std::get<Death>(end);
    if (is_rank) {
      fail(Failure::stopped, "rank-lost",
           fmt::format("rank {} on {} {}", this_launch().rank, host_name(), describe(death)), rank_lost_help);
    }
    if (attempt.stop_requested() || !deserves_restart(death)) {
      fail(Failure::stopped, "stopped-unsaved", "the process was stopped before it could save a checkpoint",
           "run the same command again to resume from the last one");
    }
    attempt.deaths.push_back(death);
  }
  give_up(attempt.deaths);
}

int run_own_ranks(int count, const std::vector<std::string>& words) {
  std::vector<std::string> command{Mpi().launcher(), "-n", std::to_string(count), fs::read_symlink("/proc/self/exe")};
  command.insert(command.end(), words.begin(), words.end());
  // The launcher writes its own complaints to standard output, where they would spoil a JSON document.
  const int output = ::memfd_create("ranks", 0);
  launcher = ::fork();
  if (launcher == 0) become_launcher(command, output);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    static_cast<void>(std::signal(signal, [](int) {
      if (launcher > 0) ::kill(launcher, SIGUSR1);
    }));
  }
  int status = -1;
  if (launcher > 0) ::waitpid(launcher, &status, 0);

  const std::string text = read_file(fmt::format("/proc/self/fd/{}", output));
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == no_launcher)
    fail(Failure::machine, "no-mpi", "several ranks need the program mpiexec", "install MPICH, or put it on the PATH");
  const bool is_ours = (code >= 0 && code <= static_cast<int>(Failure::diverged)) ||
                       code == static_cast<int>(Failure::bug) || code == static_cast<int>(Failure::stopped);
  const bool is_clean = is_ours && text.find("BAD TERMINATION") == std::string::npos;
  if (!is_clean) {
    static_cast<void>(std::fputs(text.c_str(), stderr));
    fail(Failure::stopped, "rank-lost", "a rank died, as is told above, and the others were ended", rank_lost_help);
  }
  const auto kind = std::ranges::count(words, "--json") > 0 ? Console::Kind::data : Console::Kind::prose;
  if (const auto lost = Console().result(text, kind); lost && code == 0) throw Error(*lost);
  return code;
}

}  // namespace lanner::cli
