#include "lanner/video/piped_program.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <opencv2/core/utility.hpp>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/text.h"
#include "lanner/machine/library.h"
#include "lanner/machine/probe.h"

namespace lanner {
namespace {

template <typename Byte, typename Move>
bool move_all(std::span<Byte> bytes, const Move& move) {
  while (!bytes.empty()) {
    const ssize_t count = move(bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

PipedProgram::PipedProgram(const std::string& name, std::vector<std::string> arguments, bool shares_input)
    : errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  arguments.insert(arguments.begin(), program_beside(reinterpret_cast<const void*>(&cv::getBuildInformation), name));
  std::vector<char*> words;
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);

  // A socket, unlike a pipe, can be written to without the risk of SIGPIPE.
  std::array<int, 2> ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_.reset(ends[0]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (!shares_input) ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
  ::fcntl(errors_.get(), F_SETFL, O_APPEND);
  // In a group of its own, it is not cut off by the Ctrl-C that ends a stream.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = ::posix_spawnp(&process_, words[0], &actions, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error == 0) return;
  fail(Failure::machine, "no-ffmpeg", fmt::format("video needs {}: {}", name, std::generic_category().message(error)),
       "install ffmpeg, as with `apt install ffmpeg` or `conda install ffmpeg`");
}

PipedProgram::~PipedProgram() {
  if (process_ <= 0) return;
  ::kill(process_, SIGKILL);
  finish();
}

bool PipedProgram::read(std::span<char> bytes) const {
  return move_all(bytes, [&](char* to, size_t count) { return ::recv(socket_.get(), to, count, 0); });
}

bool PipedProgram::write(std::span<const char> bytes) const {
  return move_all(bytes,
                  [&](const char* from, size_t count) { return ::send(socket_.get(), from, count, MSG_NOSIGNAL); });
}

std::string PipedProgram::read_line() const {
  std::string line;
  for (char letter = 0; read({&letter, 1}) && letter != '\n';) line += letter;
  return line;
}

bool PipedProgram::has_output() const {
  char first = 0;
  return move_all(std::span(&first, 1),
                  [&](char* to, size_t count) { return ::recv(socket_.get(), to, count, MSG_PEEK); });
}

void PipedProgram::hang_up() const { ::shutdown(socket_.get(), SHUT_RDWR); }

void PipedProgram::ask_to_stop() const {
  if (process_ > 0) ::kill(process_, SIGTERM);
}

bool PipedProgram::finish() {
  ::shutdown(socket_.get(), SHUT_WR);
  int status = -1;
  while (process_ > 0 && ::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  return status == 0;
}

std::vector<std::string> PipedProgram::new_log_lines() {
  struct stat status{};
  ::fstat(errors_.get(), &status);
  std::string text(status.st_size - log_bytes_read_, '\0');
  text.resize(std::max<ssize_t>(0, ::pread(errors_.get(), text.data(), text.size(), log_bytes_read_)));
  text.resize(text.rfind('\n') + 1);
  log_bytes_read_ += std::ssize(text);
  ::fallocate(errors_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, log_bytes_read_);
  const auto lines = split_fields(text, "\n");
  return {lines.begin(), lines.end()};
}

int64_t PipedProgram::peak_bytes() const { return peak_resident_bytes(std::to_string(process_)); }

}  // namespace lanner
