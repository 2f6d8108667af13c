#pragma once

#include <optional>

#include "lanner/metrics/summary.h"
#include "lanner/models/weights.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// best.safetensors. The file holds its own figures, so the two cannot disagree after a kill.
class BestWeights {
 public:
  struct Record {
    Moment at;
    double ap = 0;  ///< of masks, where they were evaluated
    double ap50 = 0;
    Json metrics;  ///< as under `metrics` in a report
    Json details;
    std::optional<Evaluation> evaluation;  ///< an earlier release's file has none
  };

  /// Takes up the file's record, if it is there and sound.
  explicit BestWeights(fs::path file);

  const std::optional<Record>& record() const { return record_; }

  /// Writes the weights if they are no worse than the best so far. Only better ones move `Record::at`. The evaluation's
  /// score threshold goes into their description.
  void offer(const Parameters& weights, const ModelDescription& description, const Evaluation& evaluation, Moment now);
  void offer(const Parameters& weights, const ModelDescription& description, const Metrics& boxes, Moment now) {
    offer(weights, description, Evaluation{boxes}, now);
  }

 private:
  fs::path file_;
  std::optional<Record> record_;
};

}  // namespace lanner
