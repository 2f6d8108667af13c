#pragma once

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// Whether it is called like a zip or a tar file, compressed or not, or starts like a zip file.
bool is_archive(const fs::path& file);

/// The folder in the cache that holds an archive's files, and stands in for it in messages. It is named by the
/// archive's bytes, and appears whole or not at all. If it is changed, before or while it is read, it is made again.
/// Throws `bad-archive`, `unsafe-archive`, `over-limit`, `disk-full` or `cannot-write`.
fs::path unpacked(const fs::path& archive, const Observer& observer);

/// Writes a zip or tar file's contents into a new folder, whose path has no links, and nothing outside it. Throws the
/// same.
void unpack_into(const fs::path& archive, const fs::path& folder, const Observer& observer);

}  // namespace lanner
