#pragma once

#include <opencv2/core/mat.hpp>

#include <span>
#include <string>
#include <vector>

namespace lanner {

/// Each text as one line of ink, 8-bit, in letters of about `pixels`; empty for an empty text. Any script is shaped and
/// ordered as it is read, in the fonts that came with Lanner or the system's. Thread-safe.
std::vector<cv::Mat> lettered(std::span<const std::string> texts, double pixels);

}  // namespace lanner
