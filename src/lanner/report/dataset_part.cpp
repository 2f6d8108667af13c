#include "lanner/report/dataset_part.h"

#include <fmt/format.h>

#include "lanner/base/units.h"

namespace lanner::report {
namespace {

Table table_of(const TextRows& rows) {
  Table table;
  for (const auto& row : rows) {
    if (row.size() < 2) continue;
    std::vector<Cell>& cells = table.emplace_back();
    for (const std::string& text : row) cells.push_back({text});
  }
  return table;
}

}  // namespace

void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary) {
  page.section("Dataset");
  if (summary.splits.empty()) return page.paragraph("No image could be read.");
  page.table(table_of(count_rows(classes, summary)));
  for (const auto& row : size_rows(summary)) page.paragraph(row[1], row[0] + ":");
}

void add_findings(Page& page, const Diagnostics& diagnostics) {
  page.section("Findings");
  if (diagnostics.empty()) page.paragraph("Nothing was found to be wrong.");
  for (const Diagnostic& one : diagnostics) {
    page.paragraph(one.message + (one.help.empty() ? "" : ". Help: " + one.help),
                   fmt::format("{} [{}]", severity_name(one.severity), one.code));
    std::string examples;
    for (const auto& [file, line, record, excerpt] : one.examples)
      examples += fmt::format("{}{}  {} {}\n", file, line > 0 ? fmt::format(":{}", line) : "", record, excerpt);
    if (!examples.empty()) page.preformatted(examples);
  }
}

}  // namespace lanner::report
