#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// Decodes every record's image, and settles its size and orientation or marks the record unusable.
/// Returns the range of the images that are deeper than 8 bits.
PixelRange check_images(Labels& labels, const fs::path& root, const LoadOptions& options, const Observer& observer,
                        Findings& findings);

}  // namespace lanner
