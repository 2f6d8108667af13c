// The commands for a second round: what is wrong with the labels, and whether mending them helped.

#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

void run_audit(const OptionValues& arguments, Context& context) {
  const AuditReport report = audit(options_from<AuditOptions>(arguments), context.observer);
  context.document = {{"images", report.images},
                      {"objects", report.objects},
                      {"suspects", Json::object()},
                      {"probable", report.probable},
                      {"AP50", or_null(report.ap50)},
                      {"seconds", report.seconds},
                      {"audit", report.audit_file.string()},
                      {"page", report.page.string()},
                      {"predictions", report.predictions_file.string()}};
  std::vector<Row> rows{{"kind", "suspects"}};
  for (size_t kind = 0; kind < report.suspects.size(); ++kind) {
    const std::string name(Suspect::kind_names.at(kind));
    context.document["suspects"][name] = report.suspects.at(kind);
    rows.push_back({name, format_count(report.suspects.at(kind))});
  }
  context.text =
      fmt::format("judged {} in {} in {}, with models of AP50 {}\n\n", count_of(report.objects, "label"),
                  count_of(report.images, "image"), format_seconds(report.seconds), format_metric(report.ap50));
  context.text +=
      std::ranges::max(report.suspects) == 0
          ? "No label looks wrong.\n"
          : fmt::format(
                "{}\n{} probable. Judge them in {}, and give the decisions.json that it saves to `lanner convert "
                "--apply`.\n",
                format_table(rows), count_of(report.probable, "is", "are"), printable(report.page.native()));
}

std::string differing_text(const CompareReport& report) {
  constexpr size_t most_listed = 5;
  std::vector<Row> rows{{"image", "differences"}};
  for (const std::string& run : report.runs) rows[0].push_back("mistakes of " + run);
  for (const auto& [file, differences, mistakes] : report.differing_images) {
    if (rows.size() > most_listed) break;
    Row& row = rows.emplace_back(Row{fs::path(file).filename(), format_count(differences)});
    for (const int64_t count : mistakes) row.push_back(format_count(count));
  }
  return rows.size() > 1 ? "\nwhere they differ most\n" + format_table(rows) : "";
}

void run_compare(const OptionValues& arguments, Context& context) {
  const auto options = options_from<CompareOptions>(arguments);
  const CompareReport report = compare(options, context.observer);
  context.document = {{"runs", report.runs},
                      {"images", report.images},
                      {"kind", report.shape->key},
                      {"recipe", Json::object()},
                      {"data", Json::object()},
                      {"classes", Json::array()},
                      {"reported", report.reported},
                      {"verdict", report.verdict},
                      {"take", report.take ? Json(report.runs[*report.take]) : Json()},
                      {"frames_per_second", report.frames_per_second},
                      {"differing_images", Json::array()}};
  for (const auto& [file, differences, mistakes] : report.differing_images)
    context.document["differing_images"].push_back(
        {{"file", file}, {"differences", differences}, {"mistakes", mistakes}});
  std::vector<Row> differences{report.runs};
  differences[0].emplace(differences[0].begin(), "what differs");
  for (const auto& [key, rows] : {std::pair{"recipe", report.recipe}, {"data", report.data}}) {
    for (const Row& row : rows) context.document[key][row[0]] = Row(row.begin() + 1, row.end());
    differences.insert(differences.end(), rows.begin(), rows.end());
  }
  for (size_t index = 0; index < report.aps.size(); ++index) {
    Json entry{{"objects", report.objects[index]}, {"runs", Json::array()}};
    const Metric first = report.aps[index][0].ap;
    for (const ComparedAp& own : report.aps[index]) {
      entry["runs"].push_back({{"AP", or_null(own.ap)},
                               {"difference", own.ap && first ? Json(*own.ap - *first) : Json()},
                               {"interval", or_null(own.interval)},
                               {"verdict", own.interval ? Json(own.verdict()) : Json()}});
    }
    if (index == report.class_names.size()) {
      context.document["all"] = std::move(entry);
      continue;
    }
    entry["name"] = report.class_names[index];
    context.document["classes"].push_back(std::move(entry));
  }
  context.text = fmt::format(
      "{}\n\n{}\n{}\n{} AP on the same {}\n{}{}", printable(report.verdict), format_table(report.reported_rows()),
      differences.size() > 1 ? format_table(differences, "l") : "the recipes and the data are the same\n",
      report.shape->name, count_of(report.images, "image"), format_table(report.ap_rows()), differing_text(report));
  if (!options.out.empty()) context.text += fmt::format("\npage: {}\n", printable(options.out.native()));
}

}  // namespace

Command audit_command() {
  return {.name = "audit",
          .summary = "rank the labels that are probably wrong, and draw them",
          .options = options_in(option_table<AuditOptions>()),
          .run = run_audit,
          .examples = {"my-data --out audit", "my-data --out audit --time 30m"}};
}

Command compare_command() {
  return {.name = "compare",
          .summary = "show what differs between runs, and whether their APs differ by more than noise",
          .options = options_in(option_table<CompareOptions>()),
          .run = run_compare,
          .examples = {"run run2 --out comparison.html"}};
}

}  // namespace lanner::cli
