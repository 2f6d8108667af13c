#pragma once

#include <vector>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

struct Input {
  fs::path file;
  fs::path name;  ///< its path from the folder that it was found in
  bool has_frames = false;
};

/// Whether it is a stream, a video, or an image file with several pictures. False for a file that cannot be read.
bool has_frames(const fs::path& source);

/// By their names, in which numbers count by their values: 2.png comes before 10.png.
bool comes_before(const Input& a, const Input& b);

/// The files among `inputs`, and the images below its folders. Whatever else is there is told of as `passed-over`,
/// Lanner's own drawings included, unless it wrote them into `out`. Throws `no-images` for a folder with none.
std::vector<Input> images_among(const std::vector<fs::path>& inputs, const fs::path& out, const Observer& observer = {},
                                bool with_videos = false);

}  // namespace lanner
