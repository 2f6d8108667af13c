#pragma once

#include <exception>

#include "lanner/base/ledger.h"

// Outside its cache, Lanner replaces or deletes a file only if it wrote that file: if the ledger of the file's folder
// lists its name with the very bytes that it has. So a file is its user's once it is edited, or moved without its
// folder. A new version is listed before it appears, so that no kill leaves one that is not.

namespace lanner {

bool lanner_wrote(const fs::path& file);

/// Whether nothing would be lost: there is no such file, or it is empty, or Lanner wrote it.
bool may_replace(const fs::path& file);

/// Throws `not-lanners-file` unless the file may be replaced.
void require_replaceable(const fs::path& file);
[[noreturn]] void refuse_to_replace(const fs::path& file);

/// An AtomicFile in a user's folder. Throws `not-lanners-file` both when it is opened and when it is committed.
class OutputFile : AtomicFile {
 public:
  explicit OutputFile(const fs::path& target);

  using AtomicFile::overwrite;
  using AtomicFile::partial_file;
  using AtomicFile::write;
  void commit();

 private:
  fs::path file_;
};

/// Writes an OutputFile in one go. A file that holds these bytes already is left alone, whoever wrote it.
void write_output(const fs::path& file, std::string_view bytes);

/// An output that other programs read while it grows. It starts empty. Throws what OutputFile does.
class GrowingOutput {
 public:
  explicit GrowingOutput(fs::path file);
  ~GrowingOutput();

  /// Adds all of the bytes, or none.
  void append(std::string_view bytes);

 private:
  fs::path file_;
  Descriptor descriptor_;
  Sha256 hash_;
  Fingerprint written_;
  std::exception_ptr failure_;  ///< of a write that failed, after which `hash_` is not the file's
};

/// Deletes the file if it may be replaced.
void remove_output(const fs::path& file);

/// From now on Lanner counts as the writer of the file as it is. The caller knows that nothing can be lost by that.
void register_output(const fs::path& file);

/// Frees the name of a file that cannot be read, and keeps it as NAME.damaged, since its user may have changed it.
void set_aside_damaged(const fs::path& file);

}  // namespace lanner
