#pragma once

#include <string>

#include "lanner/api/find.h"
#include "lanner/dataset/load_options.h"
#include "lanner/inference/trained_model.h"
#include "lanner/metrics/summary.h"

namespace lanner {

struct EvaluateOptions {
  fs::path model;     ///< a run folder, a weights file or an ONNX file
  fs::path data;      ///< by default the run's own
  std::string split;  ///< by default `val`, or where the data has none, the one that the run made
  LoadOptions load;
  Resources resources;
  ModelChoices choices;
  fs::path report;                  ///< the HTML file to write, if any
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
  ThresholdOptions thresholds;
  std::optional<int> tile;  ///< as in DetectOptions
  fs::path results_file;    ///< the COCO results file to write, if any
};

struct EvaluateResultsOptions {
  fs::path truth;               ///< COCO ground truth
  fs::path results;             ///< a COCO results file
  Task task = Task::boxes;      ///< whose finest shape is compared
  fs::path report;              ///< the HTML file to write, if any
  ThresholdOptions thresholds;  ///< with none, mistakes are counted at the best ones
};

struct ResultsReport {
  std::vector<std::string> class_names;
  int64_t images = 0;
  Evaluation evaluation;
  std::vector<std::string> files;  ///< of a model's images, in the order of its mistakes' counts
};

/// COCO's figures for detections that are already in a file.
ResultsReport evaluate_results(const EvaluateResultsOptions& options, const Observer& observer = {});

/// COCO's figures for a trained model. Its classes are joined to the data's by name.
ResultsReport evaluate(const EvaluateOptions& options, const Observer& observer = {});

}  // namespace lanner
