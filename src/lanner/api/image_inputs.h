#pragma once

#include <utility>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// The files among `inputs`, and the images below its folders but not below `out`, each with its path from its input.
/// Throws `no-images` for a folder with none.
std::vector<std::pair<fs::path, fs::path>> images_among(const std::vector<fs::path>& inputs, const fs::path& out,
                                                        bool with_videos = false);

}  // namespace lanner
