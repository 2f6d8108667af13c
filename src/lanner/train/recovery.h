#pragma once

#include <set>

#include "lanner/base/stopwatch.h"
#include "lanner/inference/trained_model.h"
#include "lanner/runtime/budget.h"
#include "lanner/train/learner.h"
#include "lanner/train/recipe.h"
#include "lanner/train/run_state.h"
#include "lanner/train/sample_source.h"

namespace lanner {

/// What the parts of a run share. Every rank goes through the same states: whatever follows from a clock or from the
/// run's files is the leader's decision.
struct RunContext {
  const Job& job;
  const Observer& observer;
  Team& team;
  RunFiles files;
  Stopwatch clock;  ///< over every process that has worked on the run
  Learner& learner;
  SampleSource& samples;
  Budget& budget;
  Forecast forecast;
  RunState state;
  int64_t evaluator_bytes = 0;  ///< what an evaluation keeps outside the pool
  std::set<std::string> warned_codes;
  /// The model with its calibration and thresholds, while its weights are as they were last evaluated.
  std::optional<ModelDescription> judged;

  /// The passes over the training images so far.
  double epochs() const;
  Moment now() const { return {state.now.step, clock.seconds()}; }
  /// The present step's row of metrics.csv, which is made if need be.
  LogRow& log_row();
  /// Writes metrics.csv, unless another program has saved a file of its own there.
  void write_log();
  /// Gives a warning, unless this process has given one with its code.
  void warn_once(const Diagnostic& warning);
};

/// Gets a run past a lack of memory, a failure of its device and an image that has gone, and keeps the record.
class Recoveries {
 public:
  /// Makes the work need less memory, and gives its new plan. Nothing if it has the smallest already.
  using Shrink = std::function<std::optional<Plan>()>;

  /// `reserve_bytes` of the budget are kept outside the pool, mostly for the loader, which `drop_loader` frees.
  Recoveries(RunContext& run, int64_t reserve_bytes, std::function<void()> drop_loader);

  /// Warns of something that every rank has met, and records it.
  void note(Recovery recovery);
  /// The same for what only this rank has met. The leader hears of it in `share`.
  void note_own(Recovery recovery);
  void share();

  /// Does `work`, and each time that it runs out of memory, does it again after `shrink`. Throws `out-of-memory`.
  /// It must take its execution from the run's plan, which gets a fallback if the device fails.
  void within_memory(std::string_view what, const std::function<void()>& work, const Shrink& shrink = nullptr,
                     int64_t more_reserve_bytes = 0);

  /// For an image that was sound before step 1 and cannot be read now. Throws `data-unavailable` (Failure::stopped) if
  /// others fail too, as when a drive has dropped out.
  void leave_out(const ImageFile& image, const Error& error);

 private:
  RunContext& run_;
  int64_t reserve_bytes_;
  std::set<std::string, std::less<>> cornered_;  ///< the kinds of work that have run out under their smallest plan
  std::function<void()> drop_loader_;
  std::vector<Recovery> unshared_;
  std::set<const ImageFile*> left_out_;
};

std::vector<Place> places_of(const auto& files) {
  std::vector<Place> places;
  places.reserve(files.size());
  for (const std::string& file : files) places.push_back({.file = file});
  return places;
}

}  // namespace lanner
