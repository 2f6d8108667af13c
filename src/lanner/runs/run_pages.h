#pragma once

#include "lanner/report/curves.h"
#include "lanner/report/parts.h"
#include "lanner/train/invocation.h"

namespace lanner {

/// A run's report.html and TensorBoard events. A failure to write them is a warning, and never ends the run.
class RunPages {
 public:
  /// `diagnostics` are those of the run so far, and may grow.
  RunPages(const Job& job, RunFiles files, const Diagnostics& diagnostics, const Observer& observer)
      : job_(job), files_(std::move(files)), diagnostics_(diagnostics), observer_(observer), events_(files_.events()) {}

  /// `status` is "training", or what the run ended as. Pictures are made anew only where `may_decode`.
  void refresh(const RunOutcome& outcome, const std::string& status, bool may_decode);
  /// None without an evaluation.
  std::vector<report::Limit> limits_of(const RunOutcome& outcome, const std::string& status) const;

 private:
  void draw_pictures(const RunOutcome& outcome, bool is_finished);
  void write_page(const RunOutcome& outcome, const std::string& status) const;

  const Job& job_;
  RunFiles files_;
  const Diagnostics& diagnostics_;
  const Observer& observer_;
  report::EventFile events_;
  std::vector<report::Picture> samples_;
  Json images_;         ///< see report::browser_json
  Json drawn_details_;  ///< of the evaluation that `images_` shows
  bool warned_ = false;
};

}  // namespace lanner
