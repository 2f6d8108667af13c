#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"

namespace lanner {

/// Adds one COCO file's classes and records to `labels`. Each record's image path is `file_name` as written.
/// False, with nothing added, where the file has none of COCO's lists. Throws Error for a file that is not JSON.
bool read_coco_file(const fs::path& file, Labels& labels, Findings& findings);

}  // namespace lanner
