#include "lanner/api/image_inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/base/diagnostic.h"
#include "lanner/imaging/decode.h"
#include "lanner/video/video.h"

namespace lanner {
namespace {

/// The images below a folder, in order, without hidden folders and the output folder.
std::vector<fs::path> images_below(const fs::path& folder, const fs::path& out, bool with_videos) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied);
       entry != fs::end(entry); ++entry) {
    if (!entry->is_directory(absent)) {
      if (is_image_name(entry->path()) || (with_videos && is_video_name(entry->path()))) files.push_back(entry->path());
    } else if (entry->path().filename().string().starts_with('.') || fs::equivalent(entry->path(), out, absent)) {
      entry.disable_recursion_pending();
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::pair<fs::path, fs::path>> images_among(const std::vector<fs::path>& inputs, const fs::path& out,
                                                        bool with_videos) {
  std::vector<std::pair<fs::path, fs::path>> files;
  for (const fs::path& input : inputs) {
    if (!fs::is_directory(input)) {
      files.emplace_back(input, input.filename());
      continue;
    }
    const std::vector<fs::path> below = images_below(input, out, with_videos);
    if (below.empty()) {
      fail(Failure::refused, "no-images", fmt::format("there are no images in {}", input.string()),
           "give images, or folders of them", {.file = input});
    }
    for (const fs::path& file : below) files.emplace_back(file, file.lexically_relative(input));
  }
  return files;
}

}  // namespace lanner
