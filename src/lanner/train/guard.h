#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lanner {

/// Tells a healthy step from a bad one, and a bad step from a run that has diverged.
struct Guard {
  double first_loss = 0;     ///< of the first healthy step; 0 before it
  double recent_loss = 0;    ///< a running mean
  double strikes = 0;        ///< rise with each bad step, and fall slowly with healthy ones
  int64_t first_strike = 0;  ///< the step at which they last began

  /// Why a step with these figures must not be applied, or nothing.
  std::optional<std::string> objection(double loss, double gradient_norm) const;
  void record_healthy(double loss);
  void record_bad(int64_t step);
  bool has_diverged() const { return strikes >= 3; }
};

}  // namespace lanner
