#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// The dataset's classes, and what each of the files' entries means.
struct ClassTable {
  static constexpr int left_out = -1;  ///< by --class-map
  static constexpr int unknown = -2;   ///< an id that no table declares
  static constexpr int ignore = -3;    ///< a region to ignore

  std::vector<Class> classes;
  std::vector<int> index_of_entry;  ///< into `classes`, or one of the values above
};

/// Joins the files' class tables by name, applies the class map, and refuses ids that no table declares.
ClassTable resolve_classes(const Labels& labels, const LoadOptions& options, Findings& findings);

}  // namespace lanner
