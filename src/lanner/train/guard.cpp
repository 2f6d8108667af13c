#include "lanner/train/guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lanner {

std::optional<std::string> Guard::objection(double loss, double gradient_norm) const {
  if (!std::isfinite(loss)) return "its loss is not finite";
  if (!std::isfinite(gradient_norm)) return "its gradient is not finite";
  // Measured against the start, not against recent steps: a crowded batch after empty ones is no blow-up.
  // A run may start from trained weights, so the yardstick is at least an untrained detector's usual loss.
  constexpr double untrained_loss = 2;
  constexpr double blow_up = 15;
  if (first_loss > 0 && loss > blow_up * std::max(first_loss, untrained_loss)) {
    return fmt::format("its loss is {:.3g}, and the run began at {:.3g}", loss, first_loss);
  }
  return std::nullopt;
}

void Guard::record_healthy(double loss) {
  if (first_loss == 0) first_loss = recent_loss = loss;
  recent_loss = std::lerp(recent_loss, loss, 0.1);
  strikes = std::max(0.0, strikes - 0.5);
}

void Guard::record_bad(int64_t step) {
  if (strikes == 0) first_strike = step;
  strikes += 1;
}

}  // namespace lanner
