#include "lanner/dataset/checks/unknown_classes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

constexpr size_t most_listed = 8;

std::string listing(std::vector<std::string> items) {
  const size_t count = items.size();
  items.resize(std::min(count, most_listed));
  return fmt::format("{}{}", fmt::join(items, ", "), count > most_listed ? ", ..." : "");
}

/// The declared names of one file, by id.
using Declared = std::vector<const ClassEntry*>;

std::string remedy(const Declared& declared, const std::set<std::string>& used, const std::vector<std::string>& unknown,
                   std::vector<ClassRule> rules) {
  const auto name_of = [](const ClassEntry* entry) { return std::string(trim(entry->name)); };
  if (declared.size() == 1 && used.size() == 1) {
    rules.push_back({unknown[0], name_of(declared[0])});
    return fmt::format("every label says {}, so they probably all mean \"{}\": add {}", unknown[0],
                       name_of(declared[0]), class_map_option(rules));
  }
  std::vector<ClassRule> shift;
  for (const ClassEntry* entry : declared) {
    if (entry->key == std::to_string(shift.size())) shift.push_back({std::to_string(shift.size() + 1), name_of(entry)});
  }
  const auto is_used = [&](const ClassRule& rule) { return used.contains(rule.from); };
  if (rules.empty() && shift.size() == declared.size() && used.size() == shift.size() &&
      std::ranges::all_of(shift, is_used)) {
    return fmt::format("the ids are exactly 1..{}, which looks 1-based. If it is, add {}", shift.size(),
                       class_map_option(shift));
  }
  for (size_t i = 0; i < std::min(unknown.size(), most_listed); ++i) rules.push_back({unknown[i], "NAME"});
  return fmt::format(
      "correct these labels, or declare the class, or say what they mean with {} (a NAME of - leaves them out)",
      class_map_option(rules));
}

}  // namespace

void refuse_unknown_classes(const Labels& labels, const ClassTable& table, std::vector<ClassRule> rules,
                            Findings& findings) {
  Diagnostic diagnostic{.code = "class-out-of-range", .count = 0};
  std::vector<int64_t> counts(labels.classes.size());
  std::vector<Place> later_uses;
  std::string file;
  for (const ImageRecord& record : labels.records) {
    for (const Label& label : record.labels) {
      const bool first_use = counts[label.class_entry]++ == 0;
      if (table.index_of_entry[label.class_entry] != ClassTable::unknown) continue;
      if (diagnostic.count++ == 0) file = labels.classes[label.class_entry].table;
      std::vector<Place>& places = first_use ? diagnostic.examples : later_uses;
      if (places.size() < most_examples) places.push_back(labels.place_of(record, label));
    }
  }
  if (diagnostic.count == 0) return;
  diagnostic.examples.insert(diagnostic.examples.end(), later_uses.begin(), later_uses.end());

  Declared declared;
  std::set<std::string> used;
  std::map<std::pair<int64_t, std::string>, int64_t> unknown_counts;
  for (size_t i = 0; i < labels.classes.size(); ++i) {
    const ClassEntry& entry = labels.classes[i];
    if (!entry.name.empty() && entry.table == file) declared.push_back(&entry);
    if (counts[i] > 0) used.insert(entry.key);
    if (counts[i] > 0 && table.index_of_entry[i] == ClassTable::unknown)
      unknown_counts[{parse_integer(entry.key).value_or(0), entry.key}] += counts[i];
  }
  std::ranges::stable_sort(declared, {}, [](const ClassEntry* entry) { return parse_integer(entry->key); });
  std::vector<std::string> unknown;
  std::vector<std::string> found;
  for (const auto& [id, count] : unknown_counts) {
    unknown.push_back(id.second);
    found.push_back(unknown_counts.size() == 1 ? id.second
                                               : fmt::format("{} ({})", id.second, count_of(count, "time")));
  }
  std::vector<std::string> names;
  for (const ClassEntry* entry : declared) names.push_back(fmt::format("{}: {}", entry->key, excerpt_of(entry->name)));

  diagnostic.message = fmt::format("{} {} class {}, but ", count_of(diagnostic.count, "label"),
                                   diagnostic.count == 1 ? "uses" : "use", listing(found));
  diagnostic.message +=
      file.empty() ? "class ids start at 0"
      : declared.empty()
          ? fmt::format("{} names no classes", fs::path(file).filename().string())
          : fmt::format("{} names {} ({})", fs::path(file).filename().string(),
                        names.size() == 1 ? "one class" : count_of(std::ssize(names), "class", "classes"),
                        listing(names));
  diagnostic.help = remedy(declared, used, unknown, std::move(rules));
  findings.add(std::move(diagnostic));
}

}  // namespace lanner
