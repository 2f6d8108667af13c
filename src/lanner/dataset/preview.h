#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/inspection.h"

namespace lanner {

/// Draws the labels on a sample of each split, chosen so that every class appears, and on the flagged images, with
/// what is wrong in red. `take` gets each picture, as RGB, and a name for it.
void draw_previews(const Inspection& inspection, double longest_side, const Observer& observer,
                   const std::function<void(const std::string&, const cv::Mat&)>& take);

/// The same, as files. Pictures that an earlier preview left in `folder` are replaced. Returns the files written.
std::vector<fs::path> write_previews(const Inspection& inspection, const fs::path& folder, const Observer& observer);

}  // namespace lanner
