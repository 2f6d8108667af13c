#pragma once

#include "lanner/imaging/decode.h"

namespace lanner {

/// decode_image for a file's bytes that are in memory. `name` stands for them in an error.
cv::Mat decode_encoded(const fs::path& name, std::string_view bytes, PixelRange range);

}  // namespace lanner
