#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/inspection.h"

namespace lanner {

/// Draws the labels on a sample of each split, chosen so that every class appears, and on the flagged images, with
/// what is wrong in red. Pictures that an earlier preview left in `folder` are replaced. Returns the files written.
std::vector<fs::path> write_previews(const Inspection& inspection, const fs::path& folder, const Observer& observer);

}  // namespace lanner
