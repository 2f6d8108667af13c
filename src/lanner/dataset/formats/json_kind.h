#pragma once

#include "lanner/base/files.h"

namespace lanner {

enum class JsonKind : uint8_t { coco, labelme, list, unknown };

/// What a JSON file seems to hold, from the member names near its two ends.
JsonKind guess_json_kind(const fs::path& file);

}  // namespace lanner
