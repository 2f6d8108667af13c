#include "lanner/archive/transfer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "lanner/base/cache.h"
#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

void pause_for(double seconds, const Observer& observer) {
  for (const Stopwatch watch; watch.seconds() < seconds; stop_if_asked(observer))
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

struct stat status_of(int descriptor) {
  struct stat status{};
  ::fstat(descriptor, &status);
  return status;
}

void transfer_once(HttpRequest request, PartialDownload& partial, const std::string& task, std::string& announced,
                   const Observer& observer) {
  const Stopwatch watch;
  request.first_byte = partial.size();
  const auto start = [&](int64_t first_byte, const std::string& sha256) {
    if (first_byte > partial.size())
      throw HttpError("the server sent another part than was asked for", HttpError::Kind::lasting);
    partial.cut_to(request.first_byte = first_byte);
    announced = sha256;
  };
  const auto report = [&](int64_t received, int64_t total) {
    stop_if_asked(observer);
    if (received == 0 || received == total) return;
    Progress progress{.task = task, .detail = format_bytes(request.first_byte + received)};
    if (total > received) {
      progress.fraction =
          static_cast<double>(request.first_byte + received) / static_cast<double>(request.first_byte + total);
      progress.detail += " of " + format_bytes(request.first_byte + total);
      // The first bytes come late, and would promise hours.
      if (watch.seconds() > 1)
        progress.seconds_left = watch.seconds() * static_cast<double>(total - received) / static_cast<double>(received);
    }
    observer.progress(progress);
  };
  http_get(request, {start, [&](std::string_view bytes) { partial.append(bytes); }, report});
}

}  // namespace

PartialDownload::PartialDownload(const fs::path& target, const Observer& observer)
    : file_(target.native() + ".incomplete") {
  make_folder(target.parent_path(), target);
  while (true) {
    descriptor_ = open_to_write(file_, O_WRONLY | O_APPEND);
    const bool is_free = ::flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    // Its last holder may have renamed or removed it meanwhile.
    if (struct stat named{};
        is_free && ::stat(file_.c_str(), &named) == 0 && named.st_ino == status_of(descriptor_.get()).st_ino)
      return;
    descriptor_.reset();
    pause_for(0.1, observer);
  }
}

PartialDownload::~PartialDownload() {
  if (size() == 0) ::unlink(file_.c_str());
}

int64_t PartialDownload::size() const { return status_of(descriptor_.get()).st_size; }

void PartialDownload::cut_to(int64_t bytes) {
  if (::ftruncate(descriptor_.get(), bytes) != 0) fail_to_write(file_, errno);
}

void PartialDownload::append(std::string_view bytes) { write_all(descriptor_.get(), bytes, file_); }

void PartialDownload::rename_to(const fs::path& target) {
  if (::fsync(descriptor_.get()) != 0 || ::rename(file_.c_str(), target.c_str()) != 0) fail_to_write(target, errno);
}

std::string transfer_rest(HttpRequest request, PartialDownload& partial, const std::string& title, bool in_a_hurry,
                          const Observer& observer) {
  const int most_tries = in_a_hurry ? 3 : 6;
  const long longest_wait_seconds = in_a_hurry ? 60 : 300;  // the hub counts requests in windows of five minutes
  const long chosen_stall_seconds = std::strtol(environment_variable("HF_HUB_DOWNLOAD_TIMEOUT").c_str(), nullptr, 10);
  if (in_a_hurry) request.connect_seconds = 4;
  const long usual_stall_seconds = request.stall_seconds;
  const std::string task = "downloading " + title;
  std::string announced;
  bool has_answered = false;
  int64_t furthest = partial.size();
  for (int tries = 1;; ++tries) {
    // A new connection costs little, so only the last try has all the patience that the user allows.
    if (chosen_stall_seconds > 0) {
      request.stall_seconds = tries == most_tries && !in_a_hurry ? chosen_stall_seconds
                                                                 : std::min(chosen_stall_seconds, usual_stall_seconds);
    }
    try {
      transfer_once(request, partial, task, announced, observer);
      observer.progress({.task = task, .fraction = 1});
      return announced;
    } catch (const HttpError& error) {
      const bool is_past_the_end = error.status == 416 && partial.size() > 0;
      if (is_past_the_end) partial.cut_to(0);
      if (partial.size() > furthest) tries = 0;
      furthest = std::max(furthest, partial.size());
      has_answered = has_answered || error.kind == HttpError::Kind::transient;
      const bool may_pass = is_past_the_end || (error.kind != HttpError::Kind::lasting && has_answered);
      if (!may_pass || tries == most_tries || error.wait_seconds > longest_wait_seconds) throw;
      const double wait = std::max(static_cast<double>(error.wait_seconds), 0.125 * (1 << tries));
      if (wait >= 1) observer.log(fmt::format("{}: {}; trying again in {}", task, error.what(), format_seconds(wait)));
      pause_for(wait, observer);
    }
  }
}

}  // namespace lanner
