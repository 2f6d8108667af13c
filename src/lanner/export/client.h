#pragma once

#include <span>

#include "lanner/export/rows.h"
#include "lanner/imaging/decode.h"

// What a program does to a picture before it runs an exported file.
namespace lanner::exporting {

/// The size to which a client brings an image. For the standard profile, that is its own.
Size client_size(const ExportForm& form, SizeRule rule, Size image);

/// The image as 8-bit RGB of that size. Throws Error.
cv::Mat client_picture(const ExportForm& form, const ModelDescription& model, const ImageFile& image);

/// The file's input. A fixed file takes up to its batch of pictures, and the others one. `padding` is a raw file's.
Tensor client_input(const ExportForm& form, std::span<const cv::Mat> pictures,
                    const std::array<float, 3>& padding = {});

}  // namespace lanner::exporting
