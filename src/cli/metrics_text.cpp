#include "metrics_text.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"
#include "table.h"

namespace lanner::cli {

std::string metrics_table(const Metrics& metrics) {
  constexpr std::array<std::string_view, Metrics::names.size()> meanings = {
      "average precision over IoU 0.50 to 0.95",
      "at IoU 0.50",
      "at IoU 0.75",
      "small objects, up to 32x32 pixels",
      "medium objects",
      "large objects, from 96x96 pixels",
      "average recall with 1 detection of a class in an image",
      "with 10",
      "with 100",
      "small objects",
      "medium objects",
      "large objects"};
  std::vector<Row> rows;
  for (size_t i = 0; i < meanings.size(); ++i) {
    const Metric& value = metrics.values[i];
    rows.push_back(
        {std::string(Metrics::names[i]), value ? format_metric(value) : "n/a, 0 objects", std::string(meanings[i])});
  }
  if (metrics.raised_cap_ap) {
    rows.push_back({fmt::format("AP@{}", metrics.raised_cap), format_metric(metrics.raised_cap_ap),
                    fmt::format("AP with {} detections in place of {}", format_count(metrics.raised_cap),
                                standard_detection_cap)});
  }
  return format_table(rows, "l");
}

std::string class_table(const Metrics& metrics, const std::vector<std::string>& class_names) {
  std::vector<Row> rows = {{"class", "objects", "AP", "AP50", "AP75"}};
  for (size_t i = 0; i < metrics.classes.size(); ++i) {
    const ClassMetrics& row = metrics.classes[i];
    rows.push_back({class_names.at(i), format_count(row.objects), format_metric(row.ap), format_metric(row.ap50),
                    format_metric(row.ap75)});
  }
  return format_table(rows);
}

}  // namespace lanner::cli
