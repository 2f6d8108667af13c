#pragma once

#include <string_view>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// A file that a model's authors publish.
struct PublishedFile {
  std::string_view name;
  std::string_view sha256;      ///< if it is empty, the hub's word is taken
  std::string_view repository;  ///< on huggingface.co; empty for torchvision's site
  std::string_view revision;    ///< a commit that has this file, in case the main branch has moved on
};

/// cache_folder()/weights/REPOSITORY/NAME, with `torchvision` for a file from there.
fs::path cache_file_of(const PublishedFile& published);

/// The cached copy, downloaded first unless a sound one is there: from the hub, or else from
/// download.pytorch.org/models or LANNER_TORCHVISION_URL, checked against its hash. Honours the hub's own variables,
/// the proxy variables and the system's certificates. A download that broke off goes on from where it was. With
/// `in_a_hurry`, a server that does not answer is given up sooner. Throws `download-failed` (Failure::machine),
/// `stopped` when the observer asks, or AtomicFile's errors.
fs::path fetch_published(const PublishedFile& published, const Observer& observer, bool in_a_hurry = false);

}  // namespace lanner
