#include <fmt/ranges.h>

#include <set>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/models/catalog.h"
#include "lanner/models/weights/weights.h"
#include "lanner/models/weights/weights_source.h"

namespace lanner {
namespace {

/// For each of the model's classes that the file has too: its index in the model, and in the file.
std::map<int64_t, int64_t> shared_classes(const std::vector<Class>& own, const ModelDescription& source) {
  std::map<std::string, int64_t> by_name, by_folded_name;
  for (int64_t i = 0; i < std::ssize(source.classes); ++i) {
    by_name.emplace(source.classes[i].name, i);
    by_folded_name.emplace(fold(source.classes[i].name), i);
  }
  std::map<int64_t, int64_t> shared;
  for (int64_t i = 0; i < std::ssize(own); ++i) {
    if (const auto found = by_folded_name.find(fold(own[i].name)); found != by_folded_name.end()) {
      shared[i] = by_name.contains(own[i].name) ? by_name[own[i].name] : found->second;
    }
  }
  // A file with no names and as many classes was most likely trained on these.
  if (shared.empty() && source.classes_are_guessed && own.size() == source.classes.size()) {
    for (int64_t i = 0; i < std::ssize(own); ++i) shared[i] = i;
  }
  return shared;
}

void copy_class_rows(const Parameter& parameter, const Tensor& source, const std::map<int64_t, int64_t>& shared) {
  const Tensor values = parameter.value.detach();
  const int64_t first = parameter.background_rows;
  const int64_t rows = parameter.rows_per_class;
  values.narrow(0, 0, first).copy_(source.narrow(0, 0, first));
  for (const auto& [own, theirs] : shared) {
    values.narrow(0, first + own * rows, rows).copy_(source.narrow(0, first + theirs * rows, rows));
  }
}

/// `absent_parts` are drawn, since the file has nothing of them.
void report_coverage(const WeightsSource& source, const Parameters& store, const std::vector<Class>& classes,
                     const std::map<int64_t, int64_t>& shared, const std::set<std::string_view>& absent_parts,
                     const Observer& observer) {
  constexpr size_t most_named = 8;
  const std::string_view trainer = source.scheme().name;
  std::string message =
      fmt::format("starting from the {} model in {}{}", source.description().value().name, source.file().string(),
                  trainer == "Lanner" ? "" : fmt::format(", saved by {}", trainer));
  std::vector<std::string> kept;
  for (const auto& [own, theirs] : shared) {
    if (kept.size() < most_named) kept.push_back(classes[own].name);
  }
  const bool all_shared = shared.size() == classes.size();
  if (shared.empty()) {
    message += "; it knows none of these classes, so the layers that name them start afresh";
  } else {
    message += fmt::format("; it keeps what it knows of {}{}", fmt::join(kept, ", "),
                           shared.size() > most_named ? " and more" : "");
    if (!all_shared)
      message += fmt::format(", and {} afresh", count_of(std::ssize(classes) - std::ssize(shared), "other class starts",
                                                         "other classes start"));
  }
  for (const std::string_view part : absent_parts)
    message += fmt::format("; it has no {}, so that starts afresh", part);
  if (const auto unused = source.left_over(store); !unused.empty()) {
    message +=
        fmt::format("; {} not used, such as {}", count_of(std::ssize(unused), "tensor is", "tensors are"), unused[0]);
  }
  const bool same_classes = all_shared && shared.size() == source.description().value().classes.size();
  observer.diagnostic(
      {.code = same_classes ? "weights-loaded" : "new-class-layers", .severity = Severity::note, .message = message});
}

}  // namespace

void load_starting_weights(const Parameters& store, const ModelDescription& description, const fs::path& file,
                           uint64_t seed, const Observer& observer) {
  if (file.empty()) {
    for (const Parameter& parameter : store.all()) Parameters::initialise(parameter, seed);
    return;
  }
  const WeightsSource source(file);
  const bool backbone_only = !source.description();
  const ModelSpec* spec = find_spec(description.name);
  const bool strict = spec != nullptr && spec->family->starts_strictly;
  const auto shared =
      backbone_only ? std::map<int64_t, int64_t>() : shared_classes(description.classes, *source.description());
  std::set<std::string_view> present_parts{""};
  for (const Parameter& parameter : store.all()) {
    if (source.has(parameter.name)) present_parts.insert(parameter.optional_part);
  }
  std::set<std::string_view> absent_parts;
  for (const Parameter& parameter : store.all()) {
    if (!present_parts.contains(parameter.optional_part) ||
        !parameter.name.starts_with(source.scheme().backbone_prefix)) {
      Parameters::initialise(parameter, seed);
      absent_parts.insert(parameter.optional_part);
    } else if (parameter.per_class) {
      Parameters::initialise(parameter, seed);
      const Tensor rows = strict || !shared.empty() ? source.read(parameter) : Tensor();
      if (!shared.empty()) copy_class_rows(parameter, rows, shared);
    } else {
      parameter.value.detach().copy_(source.read(parameter));
    }
  }
  // A deeper backbone has every tensor of a shallower one.
  if (const auto more = source.left_over(store, "backbone."); !more.empty()) {
    refuse_mismatch(file, fmt::format("its backbone also has {}", more[0]));
  }
  if (strict) source.require_all_used(store, description.name);
  if (const auto setting = source.unusual_setting()) {
    observer.diagnostic(
        {.code = "unusual-weights",
         .severity = Severity::warning,
         .message = fmt::format("{} is a poorer start than it could be: {}", file.string(), *setting),
         .help = "training uses the default, and must first make up for the difference; allow it more time",
         .examples = {{.file = file}}});
  }
  if (!backbone_only) report_coverage(source, store, description.classes, shared, absent_parts, observer);
}

}  // namespace lanner
