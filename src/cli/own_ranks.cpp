#include "own_ranks.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "lanner/base/diagnostic.h"
#include "lanner/ranks/launch.h"
#include "lanner/ranks/mpi.h"

namespace lanner::cli {
namespace {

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
  static_cast<void>(std::fputs(text.c_str(), is_clean ? stdout : stderr));
  if (!is_clean)
    fail(Failure::stopped, "rank-lost", "a rank died, as is told above, and the others were ended", rank_lost_help);
  return code;
}

}  // namespace lanner::cli
