#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/api/check.h"
#include "lanner/api/convert.h"
#include "lanner/base/json.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/skeletons.h"

namespace lanner::cli {
namespace {

template <typename T, typename Convert>
Json spread_json(const Spread<T>& spread, const Convert& convert) {
  return {{"least", convert(spread.least)}, {"median", convert(spread.median)}, {"most", convert(spread.most)}};
}

std::string_view task_name(const CheckReport& report) { return task_names.at(static_cast<size_t>(report.task)); }

/// The keys that `check` and `convert` share. A default report gives their blank forms.
Json dataset_json(const CheckReport& report) {
  Json document{{"format", report.format.empty() ? Json() : Json(report.format)},
                {"task", report.format.empty() ? Json() : Json(task_name(report))},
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
    if (!own.skeleton) continue;
    const auto& [names, edges, mirror, sigmas] = *own.skeleton;
    details["skeletons"][own.name] = {{"names", names}, {"edges", edges}, {"mirror", mirror}, {"sigmas", sigmas}};
  }
  for (const SplitSummary& split : summary.splits) {
    details["splits"][split.name] = {{"masks", split.masks},
                                     {"oriented_boxes", split.oriented_boxes},
                                     {"poses", split.poses},
                                     {"keypoints", split.points},
                                     {"crowds", split.crowds},
                                     {"backgrounds", split.backgrounds},
                                     {"objects_by_class", split.objects_by_class}};
  }
  details["more_roots"] = std::vector<std::string>(report.more_roots.begin(), report.more_roots.end());
  details["image_size"] = spread_json(summary.image_sizes, [](Size size) { return Json{size.width, size.height}; });
  details["objects_per_image"] = spread_json(summary.objects_per_image, std::identity());
  details["object_side"] = spread_json(summary.object_sides, [](double side) { return std::round(side * 10) / 10; });
  const auto& [small, medium, large] = summary.objects_by_size;
  details["objects_by_size"] = {{"small", small}, {"medium", medium}, {"large", large}};
  document["details"] = std::move(details);
  return document;
}

/// The format, a table of splits and classes, the sizes of images and objects, and the task.
std::string dataset_text(const CheckReport& report) {
  const DatasetSummary& summary = report.summary;
  std::string text = fmt::format("{} dataset in {}", report.format, printable(report.root.native()));
  for (const fs::path& root : report.more_roots) text += ", " + printable(root.native());
  text += '\n';
  if (summary.splits.empty()) return text;
  TextRows counts = count_rows(report.classes, summary);
  for (Row& row : counts) row[0] = printable(row[0]);
  text += '\n' + format_table(counts);
  TextRows facts = size_rows(summary);
  facts.push_back({"task", std::string(task_name(report))});
  for (const Class& own : report.classes) {
    if (!own.skeleton) continue;
    const std::vector<std::string>& names = own.skeleton->names;
    facts.push_back({"points of " + printable(own.name),
                     fmt::format("{}: {}", names.size(),
                                 names == numbered_points(names.size()) ? "unnamed" : excerpt_of_list(names))});
  }
  return text + '\n' + format_table(facts, "l");
}

void run_check(const OptionValues& arguments, Context& context) {
  const auto options = options_from<CheckOptions>(arguments);
  const CheckReport report = check(options, context.observer);
  context.document = dataset_json(report);
  context.text = dataset_text(report);
  if (!options.preview.empty()) {
    context.document["previews"] = std::vector<std::string>(report.previews.begin(), report.previews.end());
    context.text += fmt::format("\ndrew {} in {}\n", count_of(std::ssize(report.previews), "preview"),
                                printable(options.preview.native()));
  }
  if (!options.report.empty()) context.text += fmt::format("\nreport: {}\n", printable(options.report.native()));
  if (!report.errors.empty()) throw Error(Failure::refused, report.errors);
  context.text +=
      options.load.labels_only ? "\nthe labels pass; the images were not looked at\n" : "\nready to train\n";
}

void run_convert(const OptionValues& arguments, Context& context) {
  const auto options = options_from<ConvertOptions>(arguments);
  const CheckReport report = convert(options, context.observer);
  context.document = dataset_json(report);
  context.document["to"] = options.to;
  context.document["out"] = options.out.string();
  context.text =
      fmt::format("{}\nwrote it as {} in {}\n", dataset_text(report), options.to, printable(options.out.native()));
  if (options.outline) {
    context.document["outlined"] = report.outlined;
    context.text += report.outlined == 0
                        ? "every object had a mask already\n"
                        : fmt::format("with {}, made from boxes\n", count_of(report.outlined, "model-labelled mask"));
  }
  if (options.decisions.empty()) return;
  context.document["corrections"] = report.corrections;
  context.text += fmt::format("with {}\n", count_of(report.corrections, "correction"));
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "find a dataset's format, and report its classes, splits and every problem",
          .options = options_in(option_table<CheckOptions>()),
          .run = run_check,
          .blank_document = dataset_json({}),
          .examples = {"my-data --report data.html", "day1 day2.zip",
                       "my-data --class-map cat=pet,dog=pet --preview look"}};
}

Command convert_command() {
  return {.name = "convert",
          .summary = "write the checked dataset in another format",
          .options = options_in(option_table<ConvertOptions>()),
          .run = run_convert,
          .blank_document = dataset_json({}),
          .examples = {"my-data --to coco --out my-data-coco", "my-boxes --outline --to coco --out my-masks",
                       "my-data --apply decisions.json --to yolo --out mended"}};
}

}  // namespace lanner::cli
