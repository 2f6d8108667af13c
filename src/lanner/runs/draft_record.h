#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/load_options.h"

// A run's record of the unlabelled pictures that its teacher labelled, so that it goes on from the same labels.

namespace lanner {

/// A mask is runs over its whole picture. Pictures in the file's own folder may move with it.
void write_drafts(const fs::path& file, std::span<const LabelledImage> pictures);

/// Checks each picture, and leaves out with a warning those that have gone or changed. Throws `damaged-run`.
std::vector<LabelledImage> read_drafts(const fs::path& file, int64_t classes, const LoadOptions& options,
                                       const Observer& observer);

}  // namespace lanner
