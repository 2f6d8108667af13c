#pragma once

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// Whether it is called like a zip or a tar file, compressed or not.
bool is_archive_name(const fs::path& file);
/// The same, or it starts like one.
bool is_archive(const fs::path& file);

/// The folder in the cache that holds an archive's files, and stands in for it in messages. It is named by the
/// archive's bytes, and appears whole or not at all. If it is changed, before or while it is read, it is made again.
/// Throws `bad-archive`, `unsafe-archive`, `over-limit`, `disk-full` or `cannot-write`.
fs::path unpacked(const fs::path& archive, const Observer& observer);

}  // namespace lanner
