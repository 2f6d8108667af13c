#include "dataset_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/base/units.h"
#include "render.h"
#include "table.h"

namespace lanner::cli {
namespace {

template <typename T, typename Convert>
Json spread_json(const Spread<T>& spread, const Convert& convert) {
  return {{"least", convert(spread.least)}, {"median", convert(spread.median)}, {"most", convert(spread.most)}};
}

template <typename T, typename Convert>
std::string spread_text(const Spread<T>& spread, const Convert& convert) {
  if (convert(spread.least) == convert(spread.most)) return convert(spread.least);
  return fmt::format("{} to {}, median {}", convert(spread.least), convert(spread.most), convert(spread.median));
}

std::string counts_table(const CheckReport& report) {
  const std::vector<SplitSummary>& splits = report.summary.splits;
  std::vector<Row> rows{{"", ""}};
  for (const SplitSummary& split : splits) rows[0].push_back(split.name);
  const auto add = [&](std::string name, std::string id, const auto& count) {
    Row& row = rows.emplace_back(Row{std::move(name), std::move(id)});
    for (const SplitSummary& split : splits) row.push_back(format_count(std::invoke(count, split)));
  };
  const auto add_if_any = [&](const char* name, int64_t SplitSummary::* count) {
    if (std::ranges::any_of(splits, [&](const SplitSummary& split) { return split.*count > 0; })) add(name, "", count);
  };
  add("images", "", &SplitSummary::images);
  add_if_any("  background", &SplitSummary::backgrounds);
  add("objects", "", &SplitSummary::objects);
  add_if_any("  with a mask", &SplitSummary::masks);
  add_if_any("ignored regions", &SplitSummary::crowds);
  if (!report.classes.empty()) rows.insert(rows.end(), {Row{""}, Row{"class", "id"}});
  for (size_t i = 0; i < report.classes.size(); ++i) {
    add(printable(report.classes[i].name), std::to_string(report.classes[i].id),
        [&](const SplitSummary& split) { return split.objects_by_class[i]; });
  }
  return format_table(rows);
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
  if (summary.image_sizes.most == Size{}) return text + '\n' + counts_table(report);
  const auto& [small, medium, large] = summary.objects_by_size;
  std::vector<Row> sizes{{"image size", spread_text(summary.image_sizes, [](Size size) {
                            return fmt::format("{} x {}", size.width, size.height);
                          })}};
  if (small + medium + large > 0) {
    sizes.push_back({"objects an image", spread_text(summary.objects_per_image, format_count)});
    sizes.push_back(
        {"object size", spread_text(summary.object_sides, [](float side) { return fmt::format("{:.0f} px", side); }) +
                            fmt::format(" ({} small, {} medium, {} large)", format_count(small), format_count(medium),
                                        format_count(large))});
  }
  return fmt::format("{}\n{}\n{}", text, counts_table(report), format_table(sizes, "l"));
}

}  // namespace lanner::cli
