#pragma once

#include "lanner/base/files.h"

namespace lanner {

/// A file's SHA-256 in hexadecimal, read in little memory. A process reads a large file again only once it has changed.
/// Thread-safe. Throws `unreadable-file`.
std::string file_digest(const fs::path& file);

/// Spares that reading for a file that this process has just put in place.
void remember_digest(const fs::path& file, const std::string& digest);

}  // namespace lanner
