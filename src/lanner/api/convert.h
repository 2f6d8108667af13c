#pragma once

#include "lanner/api/check.h"

namespace lanner {

struct ConvertOptions {
  fs::path data;
  LoadOptions load;
  std::string to;                   ///< "coco", "yolo", "voc" or "labelme"
  fs::path out;                     ///< a new or empty folder outside the dataset
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
  fs::path decisions;               ///< an audit's, to apply to the copy, if any
};

/// Writes the checked dataset, images included, and warns of what the format cannot hold. The report is of what was
/// read.
CheckReport convert(const ConvertOptions& options, const Observer& observer);

}  // namespace lanner
