#include "dataset_text.h"

#include <fmt/format.h>

#include "render.h"
#include "table.h"

namespace lanner::cli {
namespace {

template <typename T, typename Convert>
Json spread_json(const Spread<T>& spread, const Convert& convert) {
  return {{"least", convert(spread.least)}, {"median", convert(spread.median)}, {"most", convert(spread.most)}};
}

}  // namespace

Json dataset_json(const CheckReport& report) {
  Json document{{"format", report.format.empty() ? Json() : Json(report.format)},
                {"classes", Json::array()},
                {"splits", Json::object()}};
  const DatasetSummary& summary = report.summary;
  if (report.format.empty()) return document;
  for (const SplitSummary& split : summary.splits)
    document["splits"][split.name] = {{"images", split.images}, {"objects", split.objects}};

  Json details{{"root", report.root.string()}, {"class_ids", Json::array()}, {"splits", Json::object()}};
  for (const Class& own : report.classes) {
    document["classes"].push_back(own.name);
    details["class_ids"].push_back(own.id);
  }
  for (const SplitSummary& split : summary.splits) {
    details["splits"][split.name] = {{"masks", split.masks},
                                     {"crowds", split.crowds},
                                     {"backgrounds", split.backgrounds},
                                     {"objects_by_class", split.objects_by_class}};
  }
  details["image_size"] = spread_json(summary.image_sizes, [](Size size) { return Json{size.width, size.height}; });
  details["objects_per_image"] = spread_json(summary.objects_per_image, std::identity());
  details["object_side"] = spread_json(summary.object_sides, [](double side) { return std::round(side * 10) / 10; });
  const auto& [small, medium, large] = summary.objects_by_size;
  details["objects_by_size"] = {{"small", small}, {"medium", medium}, {"large", large}};
  document["details"] = std::move(details);
  return document;
}

std::string dataset_text(const CheckReport& report) {
  const DatasetSummary& summary = report.summary;
  std::string text = fmt::format("{} dataset in {}\n", report.format, printable(report.root.native()));
  if (summary.splits.empty()) return text;
  TextRows counts = count_rows(report.classes, summary);
  for (Row& row : counts) row[0] = printable(row[0]);
  text += '\n' + format_table(counts);
  const TextRows sizes = size_rows(summary);
  return sizes.empty() ? text : text + '\n' + format_table(sizes, "l");
}

}  // namespace lanner::cli
