#include "lanner/api/check.h"

#include "lanner/dataset/advice.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/preview.h"
#include "lanner/dataset/writers/writers.h"

namespace lanner {

CheckReport check(const CheckOptions& options, const Observer& observer) {
  // A folder that holds nothing but previews is never read as data, so it may lie anywhere.
  std::error_code ignored;
  if (fs::exists(options.preview, ignored) && !fs::exists(options.preview / preview_marker, ignored))
    require_outside(options.preview, options.data);
  const Inspection inspection = inspect_dataset(options.data, options.load, observer);
  const Dataset& dataset = inspection.dataset;
  CheckReport report{.format = dataset.format,
                     .root = dataset.root,
                     .classes = dataset.classes,
                     .summary = summarise(dataset),
                     .errors = report_warnings(inspection, observer)};
  if (report.errors.empty()) {
    warn_of_small_objects(dataset, options.long_side, observer);
    warn_of_mirrored_classes(dataset, observer);
  }
  if (!options.preview.empty()) report.previews = write_previews(inspection, options.preview, observer);
  return report;
}

}  // namespace lanner
