#pragma once

#include <functional>
#include <optional>

#include "lanner/base/files.h"

// What lies in cache_folder() is private, and may be damaged or deleted at any moment.

namespace lanner {

/// Makes the folder and those above it. One of the cache is for its owner alone. Throws `disk-full` or `cannot-write`,
/// naming `file` if it is given.
void make_folder(const fs::path& folder, const fs::path& file = {});

/// Writes the bytes and then a seal: a line with their digest, which a picture's decoder does not reach.
void write_sealed(const fs::path& file, std::string_view bytes);
/// Those bytes. Nothing for a file that is missing or damaged.
std::optional<std::string> read_sealed(const fs::path& file);

/// `remake` writes this file or folder of the cache again. It is kept until the process ends. Thread-safe.
void add_remaker(const fs::path& cached, std::function<void()> remake);

/// Makes a file of the cache again, unless it `is_sound` by the time that it is this thread's turn. False for a file
/// that has no remaker. Throws what the remaker does.
bool remake_cached(const fs::path& file, const std::function<bool()>& is_sound);

}  // namespace lanner
