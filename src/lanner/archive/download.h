#pragma once

#include <string_view>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// Where a hub file is kept, whether or not it is there yet: cache_folder()/weights/REPOSITORY/FILENAME.
fs::path hub_cache_file(std::string_view repository, std::string_view filename);

/// The cached copy of a safetensors file on huggingface.co, downloaded first unless a sound one is there.
/// Honours HF_ENDPOINT, HF_HUB_OFFLINE, the proxy variables and the system's certificates.
/// Throws `download-failed` (Failure::machine), `stopped` when the observer asks, or AtomicFile's errors.
fs::path fetch_from_hub(std::string_view repository, std::string_view filename, const Observer& observer);

}  // namespace lanner
