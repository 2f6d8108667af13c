#pragma once

#include <optional>
#include <span>

#include "lanner/dataset/dataset.h"

namespace lanner {

/// Where the masks for these boxes of this image are kept.
fs::path masks_file_of(const LabelledImage& image, PixelRange range, std::span<const Instance> boxes);

/// What such a file holds before its seal, and what ranks tell each other.
std::string masks_text(std::span<const Mask> masks);
/// Nothing unless it is such a text, of so many masks in an image of this size.
std::optional<std::vector<Mask>> masks_in(const std::string& text, size_t count, Size image);

}  // namespace lanner
