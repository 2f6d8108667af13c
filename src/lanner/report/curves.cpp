#include "lanner/report/curves.h"

#include <set>

#include "lanner/base/units.h"

namespace lanner::report {
namespace {

Series series_of(Log log, const std::string& column, std::string name, double unit = 1) {
  Series series{std::move(name)};
  for (const auto& row : log) {
    if (!row.contains(column)) continue;
    series.x.push_back(row.at("step"));
    series.y.push_back(row.at(column) / unit);
  }
  return series;
}

}  // namespace

void add_curves(Page& page, Log log, int64_t budget_bytes) {
  page.section("Training");
  if (log.empty()) return page.paragraph("No step has been logged yet.");
  std::set<std::string> columns;
  for (const auto& row : log) {
    for (const auto& [column, value] : row) columns.insert(column);
  }
  Chart loss{"Loss", "step", {series_of(log, "loss", "total")}};
  Chart ap{.title = "AP on val", .x_label = "step", .up_to_one = true};
  for (const std::string& column : columns) {
    if (column.starts_with("loss_")) loss.series.push_back(series_of(log, column, column.substr(5)));
    if (column.starts_with("AP")) ap.series.push_back(series_of(log, column, "box " + column));
    if (column.starts_with("mask_AP")) ap.series.push_back(series_of(log, column, "mask " + column.substr(5)));
  }
  Chart memory{"Memory, MiB", "step", {series_of(log, "memory_bytes", "resident", mebibyte)}};
  if (const double budget = static_cast<double>(budget_bytes) / mebibyte; budget > 0)
    memory.series.push_back({"budget", {0, log.back().at("step")}, {budget, budget}, true});
  memory.series.push_back(series_of(log, "device_bytes", "device's peak", mebibyte));
  page.charts({loss, ap, {"Learning rate", "step", {series_of(log, "lr", "rate")}}, memory});
}

bool is_undertrained(Log log) {
  if (log.empty() || log.back().at("step") < 200) return true;
  const Series ap = series_of(log, "AP", "");
  double earlier = -1;
  double best = 0;
  for (size_t i = 0; i < ap.x.size(); ++i) {
    best = std::max(best, ap.y[i]);
    if (3 * ap.x[i] <= 2 * log.back().at("step")) earlier = best;
  }
  return earlier >= 0 && best > 1.1 * earlier;
}

}  // namespace lanner::report
