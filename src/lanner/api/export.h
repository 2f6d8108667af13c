#pragma once

#include "lanner/export/reduction.h"
#include "lanner/export/verification.h"
#include "lanner/inference/trained_model.h"

namespace lanner {

struct ExportOptions {
  fs::path model;  ///< a run folder or a weights file
  fs::path out;
  ExportForm form;               ///< a canvas by default suits the images
  std::vector<fs::path> images;  ///< to verify on, and folders of them; by default, the run's validation images
  ModelChoices choices;
  int threads = 0;
  fs::path data;  ///< to calibrate and judge a file in fewer bits on; by default the run's own
};

struct ExportReport {
  fs::path file;
  fs::path labels_file;  ///< for the epd profile
  int64_t bytes = 0;
  ExportForm form;
  std::vector<std::string> classes;
  Agreement agreement;       ///< of its fp32 form
  double image_seconds = 0;  ///< in ONNX Runtime here
  std::optional<Reduction> reduction;
  int64_t most_detections = 0;  ///< that it gives for an image; 0 for a raw file
};

/// Writes an ONNX file, but only after ONNX Runtime has given the model's own results with it.
ExportReport export_model(const ExportOptions& options, const Observer& observer = {});

}  // namespace lanner
