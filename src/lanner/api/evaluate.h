#pragma once

#include <string>

#include "lanner/api/evaluate_results.h"
#include "lanner/api/find.h"
#include "lanner/dataset/load_options.h"
#include "lanner/inference/trained_model.h"

namespace lanner {

struct EvaluateOptions {
  fs::path model;     ///< a run folder, a weights file or an ONNX file
  fs::path data;      ///< by default the run's own
  std::string split;  ///< by default `val`, or where the data has none, the one that the run made
  LoadOptions load;
  Resources resources;
  ModelChoices choices;
  fs::path report;                      ///< the HTML file to write, if any
  std::vector<fs::path> more_data;      ///< further datasets, which join `data` by the names of their classes
  double threshold = models_threshold;  ///< these two are as in FindOptions
  ClassScores class_thresholds;
  int tile = 0;           ///< as in FindOptions
  fs::path results_file;  ///< the COCO results file to write, if any
};

/// COCO's figures for a trained model. Its classes are joined to the data's by name.
ResultsReport evaluate(const EvaluateOptions& options, const Observer& observer = {});

}  // namespace lanner
