// What the way that classes are used shows about their names.

#include <fmt/format.h>

#include <set>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// "bolt" and 2 for "bolt-2"; an empty name for one that has no number.
std::pair<std::string, int64_t> name_and_number(std::string_view name) {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto number = parse_integer(name.substr(digits));
  if (digits == 0 || !number) return {};
  return {std::string(name.substr(0, name.find_last_not_of("-_#. ", digits - 1) + 1)), *number};
}

struct Numbering {
  std::set<int> classes;
  int64_t images = 0;
  int64_t counted = 0;  ///< images that use each number once, from 0 or 1 on
  Place place;          ///< of a second object in such an image
};

}  // namespace

void warn_of_numbered_classes(const Labels& labels, const ClassTable& table, std::vector<ClassRule> rules,
                              Findings& findings) {
  std::vector<std::pair<std::string, int64_t>> parts;
  parts.reserve(table.classes.size());
  for (const Class& own : table.classes) parts.push_back(name_and_number(own.name));
  std::map<std::string, Numbering> numberings;
  for (const ImageRecord& record : labels.records) {
    std::map<std::string_view, std::multimap<int64_t, const Label*>> in_image;
    for (const Label& label : record.labels) {
      // Someone who wrote a table of classes meant each of them.
      const int index = table.index_of_entry[label.class_entry];
      if (index < 0 || parts[index].first.empty() || !labels.classes[label.class_entry].table.empty()) continue;
      in_image[parts[index].first].emplace(parts[index].second, &label);
      numberings[parts[index].first].classes.insert(index);
    }
    for (const auto& [name, numbers] : in_image) {
      Numbering& numbering = numberings[std::string(name)];
      ++numbering.images;
      const auto skips = [](const auto& a, const auto& b) { return b.first != a.first + 1; };
      if (numbers.begin()->first > 1 || std::ranges::adjacent_find(numbers, skips) != numbers.end()) continue;
      ++numbering.counted;
      if (numbers.size() > 1) numbering.place = labels.place_of(record, *numbers.rbegin()->second);
    }
  }
  Diagnostic diagnostic{.code = "numbered-classes", .severity = Severity::warning, .count = 0};
  for (const auto& [name, numbering] : numberings) {
    if (numbering.place.file.empty() || 5 * numbering.counted < 4 * numbering.images) continue;
    diagnostic.count += std::ssize(numbering.classes);
    diagnostic.examples.push_back(numbering.place);
    for (const int index : numbering.classes) rules.push_back({table.classes[index].name, name});
  }
  if (diagnostic.count == 0) return;
  diagnostic.message = fmt::format("{} are one name and a running number, and are kept apart",
                                   count_of(diagnostic.count, "class", "classes"));
  diagnostic.help = "if the numbers only count the objects, add " + class_map_option(rules);
  findings.add(std::move(diagnostic));
}

void report_unshared_classes(const Labels& labels, const ClassTable& table, const std::vector<fs::path>& all_data,
                             Findings& findings) {
  if (all_data.size() < 2) return;
  std::vector<std::set<int>> known(all_data.size());
  for (size_t i = 0; i < labels.classes.size(); ++i) known[labels.classes[i].part].insert(table.index_of_entry[i]);
  for (int index = 0; index < std::ssize(table.classes); ++index) {
    const auto lacking = std::ranges::find_if(known, [&](const std::set<int>& own) { return !own.contains(index); });
    if (lacking != known.end())
      findings.add(problems::unshared_class, {.file = all_data[lacking - known.begin()],
                                              .excerpt = "has no " + excerpt_of(table.classes[index].name)});
  }
}

}  // namespace lanner
