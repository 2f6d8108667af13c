#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "lanner/base/diagnostic.h"

struct evp_md_ctx_st;
namespace lanner {

namespace fs = std::filesystem;

struct ReadError : Error {
  ReadError(const Diagnostic& diagnostic, std::error_code its_cause)
      : Error(Failure::refused, {diagnostic}), cause(its_cause) {}
  std::error_code cause;
};
/// Throws `unreadable-file` as a ReadError, with the reason that the errno value `error` gives.
[[noreturn]] void fail_to_read(const fs::path& file, int error);

/// An open file or socket, which is closed with this; or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(std::exchange(other.number_, -1));
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  void reset(int number = -1);

 private:
  int number_;
};

/// Throws `unreadable-file`.
Descriptor open_to_read(const fs::path& file);
/// Creates it if need be, with open's `flags`. Throws `disk-full` or `cannot-write`.
Descriptor open_to_write(const fs::path& file, int flags);

/// The whole file. One that the cache has lost is made again. Throws `unreadable-file`, with the system's reason.
std::string read_file(const fs::path& file);

/// A file's bytes, which take memory only as they are looked at. Throws `unreadable-file`.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& file);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  /// Gives that memory back. The bytes stay valid.
  void release_pages() const;

 private:
  std::string_view bytes_;
};

/// Throws `disk-full` or `cannot-write`, whichever the errno value `error` means.
[[noreturn]] void fail_to_write(const fs::path& file, int error);

/// Throws those errors, naming `file`.
void write_all(int descriptor, std::string_view bytes, const fs::path& file);

/// For the cache and for folders that Lanner has just made; ownership.h has the form for any other place.
/// A file that appears whole or not at all: it is written beside its target, synced, then renamed by `commit`.
/// Missing folders are made. Throws `disk-full` or `cannot-write`, and then the old file stays as it was.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path target);
  ~AtomicFile();

  void write(std::string_view bytes);
  /// Replaces bytes that were already written.
  void overwrite(int64_t offset, std::string_view bytes);
  /// Where the bytes are until `commit`.
  const fs::path& partial_file() const { return partial_; }
  void commit();

 private:
  fs::path target_;
  fs::path partial_;
  Descriptor descriptor_;
};

/// Writes an AtomicFile in one go.
void write_file(const fs::path& file, std::string_view bytes);

/// `stem` and then `ending`, with as many characters cut from the stem as a file system's 255 bytes ask for.
std::string fitting_name(std::string stem, std::string_view ending);

/// Throws `newer-format` unless `version` is a number from 1 to `newest`.
void require_known_format(const fs::path& file, std::string_view version, int newest);

/// Deletes what killed processes left of their AtomicFiles under `folder`. Nobody else may be writing there.
void remove_partial_files(const fs::path& folder);

/// Lanner's folder in the user's cache: $LANNER_CACHE, else $XDG_CACHE_HOME/lanner, else ~/.cache/lanner.
/// If it is open to others, it is closed to them. cache.h has the rest.
fs::path cache_folder();

/// An environment variable; `otherwise` where it is empty or not set.
std::string environment_variable(const char* name, const std::string& otherwise = "");

/// SHA-256 of bytes that arrive in pieces.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// The digest of the bytes so far, in lower-case hexadecimal.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);

}  // namespace lanner
