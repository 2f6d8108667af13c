#include "lanner/train/run_state.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

void Guard::record_healthy(double loss, int64_t objects) {
  if (first_loss == 0) recent_loss = loss;
  // Backgrounds are no yardstick: their loss can be hundreds of times smaller.
  if (first_loss == 0 && objects > 0) first_loss = loss;
  recent_loss = std::lerp(recent_loss, loss, 0.1);
  strikes = std::max(0.0, strikes - 0.5);
}

void Guard::record_bad(int64_t step) {
  if (strikes == 0) first_strike = step;
  strikes += 1;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Moment, step, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interval, steps, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Guard, first_loss, recent_loss, strikes, first_strike)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recovery, step, kind, message, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, now, updates, length, origin, progress, evaluated, evaluated_progress,
                                   rate_scale, rollbacks, rolled_back_to, guard, plan, recoveries, log, step_seconds)

void begin_schedule(RunState& state, Interval length) {
  if (state.length == length) return;
  state.length = length;
  state.origin = state.now;
  state.progress = state.evaluated_progress = 0;
}

double median_step_seconds(const RunState& state) {
  std::vector<double> seconds = state.step_seconds;
  if (seconds.empty()) return 0;
  const auto middle = seconds.begin() + (std::ssize(seconds) - 1) / 2;
  std::ranges::nth_element(seconds, middle);
  return *middle;
}

/// A released checkpoint has no counts, and tells of its overflows only in words.
static decltype(RunState::overflows) uncounted_overflows(const RunState& state) {
  decltype(RunState::overflows) counts{};
  for (size_t i = 0; i < counts.size(); ++i) {
    counts.at(i) = std::ranges::count_if(state.recoveries, [&](const Recovery& one) {
      return one.kind == "step-in-fp32" &&
             one.message.find(fmt::format("overflowed in {}", precision_names.at(i))) != std::string::npos;
    });
  }
  return counts;
}

Json state_json(const RunState& state) {
  Json json = state;
  json["loss_scale"] = state.loss_scale;
  if (state.views > 0) json["views"] = state.views;
  if (state.judged_images > 0) json["judged_images"] = state.judged_images;
  json["overflows"] = state.overflows;
  return json;
}

RunState state_from_json(const Json& json) {
  auto state = json.get<RunState>();
  state.loss_scale = json.value("loss_scale", state.loss_scale);
  state.views = json.value("views", state.views);
  state.judged_images = json.value("judged_images", state.judged_images);
  state.overflows =
      json.contains("overflows") ? json["overflows"].get<decltype(state.overflows)>() : uncounted_overflows(state);
  return state;
}

std::vector<Recovery> recoveries_from_json(const Json& json) { return json; }
Json recoveries_json(const std::vector<Recovery>& recoveries) { return recoveries; }

std::string log_csv(const std::vector<LogRow>& log) {
  std::vector<std::string> columns{"step", "epoch", "seconds", "lr", "memory_bytes", "AP", "AP50", "AP75", "loss"};
  for (const LogRow& row : log) {
    for (const auto& [name, value] : row) {
      if (std::ranges::find(columns, name) == columns.end()) columns.push_back(name);
    }
  }
  std::string text = fmt::format("{}\n", fmt::join(columns, ","));
  for (const LogRow& row : log) {
    for (const std::string& name : columns) {
      if (const auto found = row.find(name); found != row.end()) {
        const bool whole = name == "step" || name.ends_with("_bytes");
        text += whole ? fmt::format("{:.0f}", found->second) : fmt::format("{:.6g}", found->second);
      }
      text += name == columns.back() ? '\n' : ',';
    }
  }
  return text;
}

}  // namespace lanner
