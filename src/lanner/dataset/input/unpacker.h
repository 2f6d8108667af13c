#pragma once

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// Writes a zip or tar file's contents into a new folder, whose path has no links, and nothing outside it.
/// Throws `bad-archive`, `unsafe-archive`, `over-limit`, `disk-full` or `cannot-write`.
void unpack_into(const fs::path& archive, const fs::path& folder, const Observer& observer);

}  // namespace lanner
