#include "lanner/video/piped_program.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <opencv2/core/utility.hpp>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

#include "lanner/base/diagnostic.h"
#include "lanner/base/units.h"
#include "lanner/machine/library.h"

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
  socket_ = ends[0];
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (!shares_input) ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors_, STDERR_FILENO);
  ::fcntl(errors_, F_SETFL, O_APPEND);
  // In a group of its own, it is not cut off by the Ctrl-C that ends a stream.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = ::posix_spawnp(&process_, words[0], &actions, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error == 0) return;
  close_all();
  fail(Failure::machine, "no-ffmpeg", fmt::format("video needs {}: {}", name, std::generic_category().message(error)),
       "install ffmpeg, as with `apt install ffmpeg` or `conda install ffmpeg`");
}

PipedProgram::~PipedProgram() {
  if (process_ > 0) {
    ::kill(process_, SIGKILL);
    finish();
  }
  close_all();
}

void PipedProgram::close_all() {
  ::close(std::exchange(socket_, -1));
  ::close(std::exchange(errors_, -1));
}

bool PipedProgram::read(std::span<char> bytes) const {
  return move_all(bytes, [&](char* to, size_t count) { return ::recv(socket_, to, count, 0); });
}

bool PipedProgram::write(std::span<const char> bytes) const {
  return move_all(bytes, [&](const char* from, size_t count) { return ::send(socket_, from, count, MSG_NOSIGNAL); });
}

std::string PipedProgram::read_line() const {
  std::string line;
  for (char letter = 0; read({&letter, 1}) && letter != '\n';) line += letter;
  return line;
}

cv::Mat PipedProgram::read_picture() const {
  if (read_line() != "P6") return {};
  const std::string sides = read_line();
  if (read_line() != "255") return {};
  cv::Mat picture;
  picture.allocator = cv::Mat::getStdAllocator();  // a live stream's frames come whatever the model is doing
  picture.create(std::stoi(sides.substr(sides.find(' '))), std::stoi(sides), CV_8UC3);
  if (::lseek(errors_, 0, SEEK_END) > mebibyte) std::ignore = ::ftruncate(errors_, 0);
  return read({picture.ptr<char>(), picture.total() * 3}) ? picture : cv::Mat();
}

void PipedProgram::hang_up() const { ::shutdown(socket_, SHUT_RDWR); }

bool PipedProgram::finish() {
  ::shutdown(socket_, SHUT_WR);
  int status = -1;
  while (process_ > 0 && ::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  return status == 0;
}

std::string PipedProgram::log() const { return read_file(fmt::format("/proc/self/fd/{}", errors_)); }

std::string PipedProgram::complaint() const {
  std::string text = log();
  while (text.ends_with('\n')) text.pop_back();
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace lanner
