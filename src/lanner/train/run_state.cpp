#include "lanner/train/run_state.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Moment, step, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interval, steps, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Guard, first_loss, recent_loss, strikes, first_strike)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recovery, step, kind, message, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, now, updates, length, origin, progress, evaluated, evaluated_progress,
                                   rate_scale, rollbacks, rolled_back_to, guard, plan, recoveries, log, step_seconds)

void adopt_length(RunState& state, Interval length) {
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

Json state_json(const RunState& state) {
  Json json = state;
  json["loss_scale"] = state.loss_scale;
  return json;
}

RunState state_from_json(const Json& json) {
  auto state = json.get<RunState>();
  state.loss_scale = json.value("loss_scale", state.loss_scale);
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
