#include "lanner/report/parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/base/units.h"

namespace lanner::report {
namespace {

bool is_graver_than_a_note(const Diagnostic& one) { return one.severity != Severity::note; }

}  // namespace

Table table_of(const std::vector<std::vector<std::string>>& rows) {
  Table table;
  for (const auto& row : rows) {
    if (row.size() < 2) continue;
    std::vector<Cell>& cells = table.emplace_back();
    for (const std::string& text : row) cells.push_back({text});
  }
  return table;
}

void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary, Place place) {
  page.section("Dataset", place);
  if (summary.splits.empty()) return page.paragraph("No image could be read.");
  page.table(table_of(count_rows(classes, summary)));
  for (const auto& row : size_rows(summary)) page.paragraph(row[1], row[0] + ":");
}

void add_findings(Page& page, const Diagnostics& diagnostics) {
  page.section("Findings", std::ranges::any_of(diagnostics, is_graver_than_a_note) ? Place::whole : Place::folded);
  if (diagnostics.empty()) page.paragraph("Nothing was found to be wrong.");
  Diagnostics sorted = diagnostics;
  std::ranges::stable_partition(sorted, is_graver_than_a_note);
  for (const Diagnostic& one : sorted) {
    page.paragraph(one.message + (one.help.empty() ? "" : ". Help: " + one.help),
                   fmt::format("{} [{}]", severity_name(one.severity), one.code));
    std::string examples;
    for (const auto& [file, line, record, excerpt] : one.examples)
      examples += fmt::format("{}{}  {} {}\n", file, line > 0 ? fmt::format(":{}", line) : "", record, excerpt);
    if (!examples.empty()) page.preformatted(examples);
  }
}

void add_pointer_to_findings(Page& page, const Diagnostics& diagnostics) {
  if (const int64_t count = std::ranges::count_if(diagnostics, is_graver_than_a_note); count > 0)
    page.pointer("Findings", count_of(count, "warning") + " under Findings");
}

}  // namespace lanner::report
