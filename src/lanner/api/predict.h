#pragma once

#include <vector>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/train/trained_model.h"

namespace lanner {

struct PredictOptions {
  fs::path model;                ///< a run folder, a weights file or an ONNX file
  std::vector<fs::path> inputs;  ///< images, and folders to search for them
  fs::path out;
  double threshold = 0.5;  ///< the least score to report; models give nothing below 0.03
  bool draw = true;
  Resources resources;
  int most_detections = 0;  ///< in an image; 0 for the model's own limit
  ModelChoices choices;
};

struct PredictReport {
  int64_t images = 0;
  int64_t detections = 0;
  fs::path predictions_file;
};

/// Writes predictions.json and a drawn copy of each image. An image that cannot be read does not hold up the others:
/// their results are written, and then its error is thrown.
PredictReport predict(const PredictOptions& options, const Observer& observer = {});

}  // namespace lanner
