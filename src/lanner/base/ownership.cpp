#include "lanner/base/ownership.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "lanner/base/cache.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/file_digest.h"

namespace lanner {
namespace {

/// -1 for a folder, a device, or what is not there.
int64_t plain_size(const fs::path& file) {
  std::error_code error;
  return static_cast<int64_t>(fs::file_size(file, error));
}

Fingerprint fingerprint_of(const fs::path& file) { return {plain_size(file), file_digest(file)}; }

/// Nothing unless Lanner wrote the file.
std::optional<Fingerprint> own_fingerprint(const fs::path& file) {
  const std::vector<Fingerprint> entry = ledger_entry(file);
  if (entry.empty() || std::ranges::count(entry, plain_size(file), &Fingerprint::bytes) == 0) return std::nullopt;
  try {
    Fingerprint now = fingerprint_of(file);
    return std::ranges::count(entry, now) > 0 ? std::optional(std::move(now)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool holds_nothing(const fs::path& file) {
  std::error_code error;
  return !fs::exists(fs::symlink_status(file, error)) || plain_size(file) == 0;
}

fs::path replaceable(fs::path file) {
  require_replaceable(file);
  return file;
}

}  // namespace

bool lanner_wrote(const fs::path& file) { return own_fingerprint(file).has_value(); }

bool may_replace(const fs::path& file) { return holds_nothing(file) || lanner_wrote(file); }

void refuse_to_replace(const fs::path& file) {
  fail(Failure::refused, "not-lanners-file",
       ledger_entry(file).empty()
           ? fmt::format("{} is there already, and nothing shows that Lanner wrote it", file.string())
           : fmt::format("{} has changed since Lanner wrote it, so it is not replaced", file.string()),
       "move that file away, or choose another name or folder for the output", {.file = file});
}

void require_replaceable(const fs::path& file) {
  if (!may_replace(file)) refuse_to_replace(file);
}

OutputFile::OutputFile(const fs::path& target) : AtomicFile(replaceable(target)), file_(target) {}

void OutputFile::commit() {
  const Fingerprint next = fingerprint_of(partial_file());
  std::vector either{next};
  if (const auto old = own_fingerprint(file_)) {
    either.push_back(*old);
  } else if (!holds_nothing(file_)) {
    refuse_to_replace(file_);
  }
  enter_in_ledger(file_, either, Outlasts::power_cut);
  AtomicFile::commit();
  remember_digest(file_, next.sha256);
  enter_in_ledger(file_, {next});
}

void write_output(const fs::path& file, std::string_view bytes) {
  if (plain_size(file) == std::ssize(bytes) && file_digest(file) == sha256(bytes)) return;
  OutputFile output(file);
  output.write(bytes);
  output.commit();
}

GrowingOutput::GrowingOutput(fs::path file) : file_(replaceable(std::move(file))), written_{0, sha256("")} {
  make_folder(file_.parent_path());
  // A program that follows the file goes on doing so if it stays the same file. A link's other names keep their bytes.
  if (std::error_code absent; fs::is_symlink(file_, absent) || fs::hard_link_count(file_, absent) > 1)
    fs::remove(file_, absent);
  descriptor_ = open_to_write(file_, O_WRONLY | O_APPEND | O_TRUNC);
}

GrowingOutput::~GrowingOutput() {
  ::fdatasync(descriptor_.get());
  try {
    enter_in_ledger(file_, {written_}, Outlasts::power_cut);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the entry before this one lists it too
  }
}

void GrowingOutput::append(std::string_view bytes) {
  if (failure_) std::rethrow_exception(failure_);
  const off_t end = ::lseek(descriptor_.get(), 0, SEEK_END);
  hash_.add(bytes);
  Fingerprint next{written_.bytes + std::ssize(bytes), hash_.finish()};
  try {
    enter_in_ledger(file_, {next, written_});
    write_all(descriptor_.get(), bytes, file_);
  } catch (const Error&) {
    failure_ = std::current_exception();
    if (::ftruncate(descriptor_.get(), end) != 0) fail_to_write(file_, errno);
    throw;
  }
  written_ = std::move(next);
}

void remove_output(const fs::path& file) {
  if (std::error_code ignored; may_replace(file)) fs::remove(file, ignored);
}

void register_output(const fs::path& file) { enter_in_ledger(file, {fingerprint_of(file)}, Outlasts::power_cut); }

void set_aside_damaged(const fs::path& file) {
  std::error_code error;
  fs::path kept = file.native() + ".damaged";
  for (int copy = 2; fs::exists(fs::symlink_status(kept, error)); ++copy)
    kept = fmt::format("{}.damaged-{}", file.native(), copy);
  if (fs::rename(file, kept, error); error) fail_to_write(kept, error.value());
}

}  // namespace lanner
