#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/inspection.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// Finds the format of a folder, data.yaml or COCO file, reads it, and checks every label and image in one pass.
/// Faults in the data are in the result. Throws Error only where there is no dataset to speak of.
Inspection inspect_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer);

/// Gives the warnings and notes to the observer, and returns the errors.
Diagnostics report_warnings(const Inspection& inspection, const Observer& observer);

/// The dataset of inspect_dataset. Warnings and notes go to the observer, and all errors are thrown as one Error.
Dataset load_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer);

}  // namespace lanner
