#pragma once

#include "lanner/base/json.h"
#include "lanner/geometry/mask.h"

namespace lanner {

/// COCO's compressed form: {size: [height, width], counts}.
Json rle_json(const Rle& rle);

}  // namespace lanner
