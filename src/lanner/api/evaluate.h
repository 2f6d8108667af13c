#pragma once

#include <string>

#include "lanner/api/evaluate_results.h"
#include "lanner/dataset/load_options.h"
#include "lanner/inference/trained_model.h"

namespace lanner {

struct EvaluateOptions {
  fs::path model;  ///< a run folder, a weights file or an ONNX file
  fs::path data;
  std::string split;  ///< by default `val`, or where the data has none, the one that the run made
  LoadOptions load;
  Resources resources;
  ModelChoices choices;
  fs::path report;                  ///< the HTML file to write, if any
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
};

/// COCO's figures for a trained model. Its classes are joined to the data's by name.
ResultsReport evaluate(const EvaluateOptions& options, const Observer& observer = {});

}  // namespace lanner
