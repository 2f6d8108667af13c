#pragma once

#include "lanner/api/check.h"
#include "lanner/inference/plan.h"

namespace lanner {

struct ConvertOptions {
  fs::path data;
  LoadOptions load;
  std::string to;                   ///< "coco", "yolo", "voc" or "labelme"
  fs::path out;                     ///< a new or empty folder outside the dataset
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
  fs::path decisions;               ///< an audit's, to apply to the copy, if any
  bool outline = false;             ///< gives each object that lacks a mask a model-labelled one
  Resources resources;              ///< for that
};

/// Writes the checked dataset, images included, and warns of what the format cannot hold. The report is of what was
/// read.
CheckReport convert(const ConvertOptions& options, const Observer& observer);

}  // namespace lanner
