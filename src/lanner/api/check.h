#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/load_options.h"
#include "lanner/dataset/summary.h"

namespace lanner {

struct CheckOptions {
  fs::path data;
  LoadOptions load;
  int long_side = 640;              ///< the training size against which objects are called too small
  fs::path preview;                 ///< the folder to draw labels into, if any
  fs::path report;                  ///< the HTML file to write, if any
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
};

/// What training would use. Where there are errors, it is what could be read in spite of them.
struct CheckReport {
  std::string format;
  fs::path root;
  std::vector<Class> classes;
  DatasetSummary summary;
  std::vector<fs::path> previews;
  Diagnostics errors;                ///< training would refuse the dataset for these
  std::vector<fs::path> more_roots;  ///< of `more_data`
  int64_t corrections = 0;           ///< that `convert` has made
  Task task = Task::boxes;           ///< that training would take
  int64_t outlined = 0;              ///< the objects that `convert` has given a mask
};

/// Checks a dataset as training does. Warnings and notes go to the observer. Throws Error only where there is no
/// dataset.
CheckReport check(const CheckOptions& options, const Observer& observer);

}  // namespace lanner
