#pragma once

#include <limits>
#include <optional>

#include "lanner/metrics/summary.h"
#include "lanner/models/weights/weights.h"
#include "lanner/train/recipe.h"
#include "lanner/train/recovery.h"

namespace lanner {

/// best.safetensors. The file holds its own figures, so the two cannot disagree after a kill.
class BestWeights {
 public:
  struct Record {
    Moment at;
    double ap = 0;  ///< of the finest shape that was evaluated
    double ap50 = 0;
    Json metrics;  ///< as under `metrics` in a report
    Json details;
    std::optional<Evaluation> evaluation;  ///< an earlier release's file has none
  };

  /// Takes up the file's record, if it is there and sound.
  explicit BestWeights(fs::path file);

  const std::optional<Record>& record() const { return record_; }

  /// Writes the weights if they are no worse than the best so far. Only better ones move `Record::at`.
  void offer(const Parameters& weights, const ModelDescription& description, const Evaluation& evaluation, Moment now);
  /// The file is about to be replaced by weights that have not been judged.
  void forget() { record_.reset(); }

 private:
  fs::path file_;
  std::optional<Record> record_;
};

/// Evaluates a run as it trains, and keeps its best weights.
class Validator {
 public:
  Validator(RunContext& run, Recoveries& recoveries)
      : run_(run), recoveries_(recoveries), best_(run.files.best()), seconds_(run.forecast.evaluation_seconds) {}

  /// If the best weights of a run that has been evaluated are gone, says so, and has the present ones evaluated.
  void make_up_for_lost_weights();

  /// `ending_seconds` is what the run needs after its last step.
  bool is_due(double ending_seconds) const;
  bool is_out_of_patience() const;
  /// That the latest evaluation took, or that the first is expected to.
  double seconds() const { return seconds_; }
  void expect_more(double seconds) { seconds_ += seconds; }
  const std::optional<BestWeights::Record>& best() const { return best_.record(); }
  void forget_best() { best_.forget(); }

  /// An evaluation that does not fit in memory is skipped. True on the leader if there are new figures.
  bool evaluate();

 private:
  struct Verdict {
    Evaluation evaluation;
    ModelDescription model;  ///< with the calibration and thresholds that follow from it
  };

  /// Only the leader gets one.
  std::optional<Verdict> verdict_of_all(const MakeLoader& loader);
  /// In 8 bits where that is about as good. The figures are then of the rows that `predict` will give.
  std::optional<Verdict> fastest_sound_verdict();
  void log(const Evaluation& evaluation);

  RunContext& run_;
  Recoveries& recoveries_;
  BestWeights best_;
  double seconds_;
  int most_images_ = std::numeric_limits<int>::max();  ///< at a time: lowered when an evaluation runs out of memory
};

}  // namespace lanner
