#pragma once

#include <string>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"

// Some files are read from a copy in the cache, such as those of an archive. Messages name the user's own instead.
namespace lanner {

/// `copy` is a file or a folder in the cache. It stands in for `original` until the process ends. Thread-safe.
void add_stand_in(const fs::path& copy, const fs::path& original);

/// With each stand-in's path changed to its original's.
std::string with_original_paths(std::string text);
Diagnostic with_original_paths(Diagnostic diagnostic);

}  // namespace lanner
