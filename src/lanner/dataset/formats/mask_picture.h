#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/decode.h"

namespace lanner {

/// The objects of a PNG that gives each its own value, palette index or colour. VOC's "void" border is no object.
/// Records `smoothed-mask`, and throws Error for a file that cannot be read.
InstanceMap read_instance_map(const fs::path& file, Findings& findings);

/// A PNG held in `file`, as an 8-bit picture that is non-zero inside the mask. Throws Error.
cv::Mat read_bitmap(const fs::path& file, std::string_view png);

}  // namespace lanner
