#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/metrics/mistakes.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// What the pictures of `add_browser` take of a page, at most.
constexpr int64_t most_browser_bytes = 16 << 20;

/// The split's images with their mistakes, to page through by kind of mistake and class.
void add_browser(Page& page, const Mistakes& mistakes, const Split& split, const std::vector<std::string>& class_names,
                 PixelRange range);

/// About how long that takes.
double browser_seconds(const Split& split);

}  // namespace lanner::report
