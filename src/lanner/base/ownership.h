#pragma once

#include "lanner/base/files.h"

// Outside its cache, Lanner replaces or deletes a file only if it wrote that file. It tells from the file's own bytes,
// so that a file keeps its owner when it is moved or copied.

namespace lanner {

/// The comment in a drawn picture or video.
constexpr std::string_view drawing_mark = "Drawn by Lanner";

/// A JPEG or PNG file with that comment and a digest, so that it is no longer Lanner's once someone has edited it.
std::string with_drawing_mark(std::string picture);

/// Also true of a file in a run's folder that is too damaged to be anyone's.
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

  using AtomicFile::write;
  void commit();

 private:
  fs::path file_;
};

/// Writes an OutputFile in one go. A file that holds these bytes already is left alone, whoever wrote it.
void write_output(const fs::path& file, std::string_view bytes);

/// Deletes the file if it may be replaced.
void remove_output(const fs::path& file);

/// The first release left its pictures and videos unmarked. This tells only that a file is encoded as they were, so a
/// caller also needs that release's own list of what it drew.
bool is_encoded_like_a_drawing(const fs::path& file);

}  // namespace lanner
