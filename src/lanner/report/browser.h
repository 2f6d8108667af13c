#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/metrics/differences.h"
#include "lanner/metrics/summary.h"
#include "lanner/report/page.h"

// Pictures with what a model found and missed in them. An image that cannot be read is left out.
namespace lanner::report {

/// What the pictures of `browser_json` take of a page, at most.
constexpr int64_t most_browser_bytes = 16 << 20;

/// The images that were judged.
struct JudgedImages {
  const Split& split;
  std::vector<std::string> class_names;
  PixelRange range;
};

/// What pages/widgets/browser.js shows: up to `most` images, the worst first. Null where there is none to show.
Json browser_json(const Evaluation& evaluation, const JudgedImages& judged, size_t most = Mistakes::most_marked_images);
/// To page through by kind of mistake and class.
void add_browser(Page& page, const Json& images);

/// About how long those take.
double browser_seconds(const Split& split);

/// Each image as each run sees it.
void add_differences(Page& page, std::span<const ImageDifference> differences, const std::vector<std::string>& runs,
                     const JudgedImages& judged, Task task);

}  // namespace lanner::report
