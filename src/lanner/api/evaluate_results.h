#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lanner/api/find.h"
#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/metrics/summary.h"

namespace lanner {

enum class IouType : uint8_t { bbox, segm };

struct EvaluateResultsOptions {
  fs::path truth;    ///< COCO ground truth
  fs::path results;  ///< a COCO results file
  IouType iou_type = IouType::bbox;
  fs::path report;                      ///< the HTML file to write, if any
  double threshold = models_threshold;  ///< with neither of these two, mistakes are counted at the best thresholds
  ClassScores class_thresholds;
};

struct ResultsReport {
  std::vector<std::string> class_names;
  int64_t images = 0;
  Metrics boxes;  ///< blank where masks alone were evaluated
  Evaluation evaluation;
  std::vector<std::string> files;  ///< of a model's images, in the order of its mistakes' counts
};

/// COCO's figures for detections that are already in a file.
ResultsReport evaluate_results(const EvaluateResultsOptions& options, const Observer& observer = {});

}  // namespace lanner
