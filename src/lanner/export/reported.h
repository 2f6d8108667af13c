#pragma once

#include "lanner/export/exporter.h"
#include "lanner/models/detector.h"

namespace lanner::exporting {

/// The model's detections as a file gives them: one for each object, calibrated, and within the form's limit. This is
/// `keep_rows` and `calibrate` in tensors of fixed shapes, so that it can be recorded.
Detections reported_detections(const Detector& model, const ModelDescription& description, const ExportForm& form,
                               ImageBatch images, const Execution& execution);

}  // namespace lanner::exporting
