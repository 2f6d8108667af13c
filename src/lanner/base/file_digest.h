#pragma once

#include <array>

#include "lanner/base/files.h"

namespace lanner {

/// A file's size, identity and time of change. Unlike the time of modification, no program can set that back.
using FileStamp = std::array<int64_t, 5>;

/// Zeros for a file that is missing.
FileStamp stamp_of(const fs::path& file);

/// A file's SHA-256 in hexadecimal, read in little memory. A process reads a large file again only once it has changed.
/// Thread-safe. Throws `unreadable-file`.
std::string file_digest(const fs::path& file);

/// Spares that reading for a file that this process has just put in place.
void remember_digest(const fs::path& file, const std::string& digest);

}  // namespace lanner
