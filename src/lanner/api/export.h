#pragma once

#include "lanner/api/released.h"
#include "lanner/export/verification.h"
#include "lanner/inference/trained_model.h"

namespace lanner {

struct ExportOptions {
  fs::path model;  ///< a run folder or a weights file
  fs::path out;
  ExportForm form;               ///< a raw file's canvas is by default that of the first image
  std::vector<fs::path> images;  ///< to verify on, and folders of them; by default, the run's validation images
  ModelChoices choices;
  int threads = 0;
};

struct ExportReport {
  fs::path file;
  fs::path labels_file;  ///< for the epd profile
  int64_t bytes = 0;
  ExportForm form;
  std::vector<std::string> classes;
  Agreement agreement;
};

/// Writes an ONNX file, but only after ONNX Runtime has given the model's own results with it.
ExportReport export_model(const ExportOptions& options, const Observer& observer = {});

}  // namespace lanner
