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

/// One of the files that torchvision publishes.
struct PublishedFile {
  std::string_view name;
  std::string_view sha256;
};

/// cache_folder()/weights/torchvision/NAME.
fs::path torchvision_cache_file(const PublishedFile& published);

/// The same from download.pytorch.org/models, or from LANNER_TORCHVISION_URL, checked against its hash.
/// With `in_a_hurry`, a host that does not answer is given up within seconds.
fs::path fetch_from_torchvision(const PublishedFile& published, const Observer& observer, bool in_a_hurry = false);

}  // namespace lanner
