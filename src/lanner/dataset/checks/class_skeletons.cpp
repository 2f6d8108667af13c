#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/skeletons.h"

namespace lanner {
namespace {

std::string points_text(const ClassEntry& entry) {
  const std::string file = fs::path(entry.table).filename();
  const std::vector<std::string>& names = entry.skeleton.names;
  return fmt::format(
      "{}{}{} has {}", excerpt_of(entry.name), file.empty() ? "" : " in ", file,
      names == numbered_points(names.size()) ? count_of(std::ssize(names), "unnamed point") : excerpt_of_list(names));
}

/// Whether every point of `part` is known to be one of `whole`'s, and is scored alike.
bool is_part_of(const Skeleton& whole, const ClassEntry& entry) {
  const Skeleton& part = entry.skeleton;
  if (entry.lists_points && part.size() != whole.size() && part.names == numbered_points(part.size())) return false;
  const std::vector<int> places = places_in(whole, part);
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] < 0) return false;
    if (!part.sigmas.empty() && !whole.sigmas.empty() && std::abs(part.sigmas[i] - whole.sigmas[places[i]]) > 1e-6)
      return false;
  }
  return true;
}

/// The fullest of the entries gives the points and their order. Null where another has a point that it lacks.
std::shared_ptr<const Skeleton> joined_skeleton(const std::vector<const ClassEntry*>& entries, const fs::path& data,
                                                Findings& findings) {
  const ClassEntry& fullest = **std::ranges::max_element(
      entries, {}, [](const ClassEntry* entry) { return std::pair(entry->skeleton.size(), entry->lists_points); });
  Skeleton whole{fullest.skeleton.names};
  if (!fullest.lists_points &&
      std::ranges::all_of(whole.names, [](const std::string& name) { return parse_integer(name).has_value(); }))
    std::ranges::stable_sort(whole.names, {}, parse_integer);
  for (const ClassEntry* entry : entries) {
    Place place{.file = entry->table.empty() ? data.native() : entry->table,
                .excerpt = fmt::format("{}; {}", points_text(*entry), points_text(fullest))};
    if (!is_part_of(whole, *entry)) {
      if (is_part_of({whole.names}, *entry)) place.excerpt = excerpt_of(entry->name) + " has other sigmas elsewhere";
      findings.add(problems::skeleton_conflict, std::move(place));
      return nullptr;
    }
    if (entry->skeleton.size() < whole.size()) findings.add(problems::unshared_points, std::move(place));
    add_skeleton(whole, entry->skeleton);
  }
  if (whole.sigmas.empty()) whole.sigmas = usual_sigmas(whole.names);
  return std::make_shared<const Skeleton>(std::move(whole));
}

/// Where no file lists the points, a slip in a name makes a new one.
void warn_of_rare_points(const ClassEntry& entry, const std::vector<Label*>& labels, const fs::path& data,
                         Findings& findings) {
  std::vector<int64_t> uses(entry.skeleton.size());
  for (const Label* label : labels) {
    for (size_t i = 0; i < std::min(uses.size(), label->finer->points.size()); ++i)
      uses[i] += label->finer->points[i].is_there() ? 1 : 0;
  }
  for (size_t i = 0; i < uses.size(); ++i) {
    if (10 * uses[i] > std::ssize(labels)) continue;
    findings.add(problems::rare_point,
                 {.file = data,
                  .excerpt = fmt::format("\"{}\" of {}, in {} of {}", excerpt_of(entry.skeleton.names[i]),
                                         excerpt_of(entry.name), uses[i], count_of(std::ssize(labels), "object"))});
  }
}

}  // namespace

void resolve_skeletons(Labels& labels, const fs::path& data, ClassTable& table, Findings& findings) {
  std::map<int, std::vector<Label*>> labels_of_entry;
  for (ImageRecord& record : labels.records) {
    for (Label& label : record.labels) {
      if (label.has_points() && table.index_of_entry[label.class_entry] >= 0)
        labels_of_entry[label.class_entry].push_back(&label);
    }
  }
  std::map<int, std::vector<const ClassEntry*>> entries_of_class;
  for (const auto& [entry, own] : labels_of_entry)
    entries_of_class[table.index_of_entry[entry]].push_back(&labels.classes[entry]);
  for (const auto& [index, entries] : entries_of_class)
    table.classes[index].skeleton = joined_skeleton(entries, data, findings);

  for (const auto& [entry, own] : labels_of_entry) {
    const Skeleton* whole = table.classes[table.index_of_entry[entry]].skeleton.get();
    if (whole == nullptr) continue;
    if (!labels.classes[entry].lists_points) warn_of_rare_points(labels.classes[entry], own, data, findings);
    const std::vector<int> places = places_in(*whole, labels.classes[entry].skeleton);
    for (Label* label : own) label->finer->points = points_at(label->finer->points, places, whole->size());
  }
}

}  // namespace lanner
