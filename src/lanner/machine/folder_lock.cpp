#include "lanner/machine/folder_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "lanner/base/diagnostic.h"

namespace lanner {

FolderLock::FolderLock(const fs::path& folder, double patience_seconds) {
  const fs::path file = folder / ".lock";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error.value());
  descriptor_ = ::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to_write(file, errno);

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience_seconds);
  while (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() >= deadline) {
      ::close(descriptor_);
      fail(Failure::refused, "run-in-use", fmt::format("another Lanner process is working in {}", folder.string()),
           "wait for it or stop it, or choose another folder with --out", {.file = file});
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

FolderLock::~FolderLock() { ::close(descriptor_); }

}  // namespace lanner
