#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load_options.h"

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

/// Refuses labels whose class is unknown, with the --class-map that would mend them. `rules` are those already given.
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

/// An entry on its way to becoming a class.
struct Candidate {
  std::string name;
  std::optional<int64_t> id;
  int64_t uses = 0;
  Place first_use;
  bool placeholder = false;
  bool mapped = false;
};

/// Control characters become spaces, since XML and lists of names cannot hold them.
std::string clean_name(std::string name) {
  std::ranges::replace_if(name, [](unsigned char byte) { return byte < ' '; }, ' ');
  return std::string(trim(name));
}

std::vector<Candidate> list_candidates(const Labels& labels, Findings& findings) {
  std::vector<Candidate> candidates;
  std::map<std::string, int> children;
  for (const ClassEntry& entry : labels.classes) {
    candidates.push_back(
        {.name = compose(clean_name(entry.name)), .id = parse_integer(entry.key), .first_use = {.file = entry.table}});
    ++children[entry.table + '\0' + entry.parent];
  }
  for (const ImageRecord& record : labels.records) {
    for (const Label& label : record.labels) {
      Candidate& candidate = candidates[label.class_entry];
      if (candidate.uses++ == 0) candidate.first_use = labels.place_of(record, label);
    }
  }
  std::set<std::pair<std::string, std::string>> declared;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const ClassEntry& entry = labels.classes[i];
    Candidate& candidate = candidates[i];
    if (candidate.name.empty()) continue;
    const bool is_parent = children[entry.table + '\0' + entry.name] > (entry.parent == entry.name ? 1 : 0);
    const bool is_background = candidate.name == "_background_" || candidate.name == "__background__";
    candidate.placeholder = candidate.uses == 0 && (is_parent || is_background);
    Place place = candidate.first_use;
    place.excerpt = fmt::format("\"{}\"", excerpt_of(entry.name));
    if (clean_name(entry.name) != entry.name) findings.add(problems::class_spacing, place);
    if (!candidate.placeholder && !entry.table.empty() && !declared.emplace(entry.table, candidate.name).second)
      findings.add(problems::repeated_class, place);
  }
  return candidates;
}

/// Tables in the order they were read, each by id; classes that have only a name, by name.
std::vector<size_t> class_order(const Labels& labels, const std::vector<Candidate>& candidates) {
  std::map<std::pair<int, std::string_view>, size_t> table_rank;
  for (const ClassEntry& entry : labels.classes) table_rank.try_emplace({entry.part, entry.table}, table_rank.size());
  std::vector<size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) {
    return std::tuple(table_rank[{labels.classes[i].part, labels.classes[i].table}], candidates[i].id,
                      std::string_view(candidates[i].name), i);
  });
  return order;
}

/// Rules apply at once, not one after another, so 0=1,1=0 swaps. A name wins over an id that is spelled alike.
std::vector<std::string> mapped_names(const Labels& labels, std::vector<Candidate>& candidates,
                                      const std::vector<size_t>& order, const std::vector<ClassRule>& rules,
                                      Findings& findings) {
  const auto matches = [&](const std::string& text, bool id_first) {
    std::vector<size_t> by_name;
    std::vector<size_t> by_id;
    for (const size_t i : order) {
      if (candidates[i].name == text) by_name.push_back(i);
      if (labels.classes[i].key == text) by_id.push_back(i);
    }
    return by_name.empty() || (id_first && !by_id.empty()) ? by_id : by_name;
  };
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const Candidate& candidate : candidates) names.push_back(candidate.name);
  for (const ClassRule& rule : rules) {
    const std::vector<size_t> targets = matches(rule.to, false);
    const bool names_a_class = !targets.empty() && !candidates[targets[0]].name.empty();
    const std::vector<size_t> sources = matches(rule.from, true);
    for (const size_t i : sources) {
      names[i] = names_a_class ? candidates[targets[0]].name : rule.to;
      candidates[i].mapped = true;
    }
    if (!sources.empty()) continue;
    std::set<std::string> known;
    for (const size_t i : order) known.insert(candidates[i].name.empty() ? labels.classes[i].key : candidates[i].name);
    findings.add({.code = "class-map-unused",
                  .severity = Severity::warning,
                  .message = fmt::format("--class-map has a rule for {}, which is no id or name in this dataset",
                                         shell_word(rule.from)),
                  .help = "check the spelling; the classes are " + excerpt_of_list(known)});
  }
  return names;
}

void warn_of_look_alikes(const std::vector<Class>& classes, std::vector<ClassRule> rules,
                         const std::map<std::string, Place>& first_uses, Findings& findings) {
  Diagnostic diagnostic{.code = "class-name-case", .severity = Severity::warning, .count = 0};
  std::map<std::string, std::string> by_folded_name;
  std::vector<std::string> pairs;
  for (const Class& own : classes) {
    const auto [first, is_new] = by_folded_name.try_emplace(fold(own.name), own.name);
    if (is_new) continue;
    ++diagnostic.count;
    rules.push_back({own.name, first->second});
    pairs.push_back(fmt::format("\"{}\" and \"{}\"", first->second, own.name));
    if (const Place& place = first_uses.at(own.name); !place.file.empty()) diagnostic.examples.push_back(place);
  }
  if (diagnostic.count == 0) return;
  diagnostic.message = "these classes differ only in letter case, and are kept apart: " + excerpt_of_list(pairs);
  diagnostic.help = "if they are the same, add " + class_map_option(rules);
  findings.add(std::move(diagnostic));
}

/// Splits that declare or use no name in common were labelled for different things, or spell their names differently.
void refuse_disjoint_splits(const Labels& labels, const ClassTable& table, Findings& findings) {
  std::map<std::string_view, std::set<int>> entries;
  std::map<std::string_view, std::set<std::string_view>> tables;
  for (const ImageRecord& record : labels.records) {
    std::set<int>& used = entries[record.split];
    for (const Label& label : record.labels) {
      if (used.insert(label.class_entry).second) tables[record.split].insert(labels.classes[label.class_entry].table);
    }
  }
  const auto names_in = [&](std::string_view split) {
    std::set<std::string> names;
    for (size_t i = 0; i < labels.classes.size(); ++i) {
      const std::string& file = labels.classes[i].table;
      const bool known = file.empty() ? entries[split].contains(static_cast<int>(i)) : tables[split].contains(file);
      if (known && table.index_of_entry[i] >= 0) names.insert(table.classes[table.index_of_entry[i]].name);
    }
    return names;
  };
  const auto train = names_in("train");
  const auto val = names_in("val");
  if (train.empty() || val.empty() || std::ranges::find_first_of(train, val) != train.end()) return;
  findings.add({.code = "no-shared-classes",
                .message = fmt::format("train and val have no class name in common: train has {}; val has {}",
                                       excerpt_of_list(train), excerpt_of_list(val)),
                .help = "classes are joined by name: say which are the same, as in " +
                        class_map_option({{*val.begin(), *train.begin()}})});
}

}  // namespace

ClassTable resolve_classes(const Labels& labels, const LoadOptions& options, Findings& findings) {
  const std::vector<ClassRule> rules = class_rules_of(options);
  std::vector<Candidate> candidates = list_candidates(labels, findings);
  const std::vector<size_t> order = class_order(labels, candidates);
  const std::vector<std::string> names = mapped_names(labels, candidates, order, rules, findings);

  std::map<std::string, Place> first_uses;  // of the names that become classes
  for (const size_t i : order) {
    if (!candidates[i].placeholder && !names[i].empty() && names[i] != ignore_class &&
        !(candidates[i].mapped && names[i] == no_class)) {
      first_uses.try_emplace(names[i], candidates[i].first_use);
    }
  }
  // A class keeps the place and id that its name was declared with; a new name takes those of its source.
  std::set<std::string_view> declared_names;
  for (const Candidate& candidate : candidates) {
    if (!candidate.placeholder) declared_names.insert(candidate.name);
  }
  ClassTable table{.index_of_entry = std::vector<int>(candidates.size(), ClassTable::left_out)};
  std::map<std::string, int> index_of_name;
  std::set<int64_t> taken_ids;
  std::set<std::string> dropped;
  for (const size_t i : order) {
    const Candidate& candidate = candidates[i];
    if (candidate.placeholder) {
      if (!first_uses.contains(candidate.name) && dropped.insert(candidate.name).second) {
        findings.add(problems::placeholder_class,
                     {.file = labels.classes[i].table, .excerpt = excerpt_of(candidate.name)});
      }
      continue;
    }
    for (const std::string& name : {candidate.name, declared_names.contains(names[i]) ? "" : names[i]}) {
      if (!first_uses.contains(name) || !index_of_name.try_emplace(name, table.classes.size()).second) continue;
      const int64_t next_free = taken_ids.empty() ? 0 : *taken_ids.rbegin() + 1;
      const int64_t id = candidate.id && !taken_ids.contains(*candidate.id) ? *candidate.id : next_free;
      taken_ids.insert(id);
      table.classes.push_back({name, id});
    }
  }
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (names[i].empty()) table.index_of_entry[i] = ClassTable::unknown;
    if (names[i] == ignore_class) table.index_of_entry[i] = ClassTable::ignore;
    if (const auto found = index_of_name.find(names[i]); found != index_of_name.end())
      table.index_of_entry[i] = found->second;
  }
  refuse_unknown_classes(labels, table, rules, findings);
  warn_of_look_alikes(table.classes, rules, first_uses, findings);
  warn_of_numbered_classes(labels, table, rules, findings);
  refuse_disjoint_splits(labels, table, findings);
  return table;
}

}  // namespace lanner
