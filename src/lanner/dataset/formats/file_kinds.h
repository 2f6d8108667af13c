#pragma once

#include <string_view>

#include "lanner/base/files.h"

namespace lanner {

/// What a file seems to hold.
struct FileKind {
  std::string_view format;  ///< of the reader that takes it, if one does
  std::string_view title;   ///< for messages; empty for a file of no known kind
  std::string_view advice;  ///< for a kind that is not read: what to do instead
};

/// From its name, and the text near its two ends.
const FileKind& guess_file_kind(const fs::path& file);

/// Whether labels are kept in files with this suffix, and the name is not that of a README or a licence.
bool may_hold_labels(const fs::path& file);

}  // namespace lanner
