#include "lanner/api/judged_data.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/api/preparation.h"
#include "lanner/api/recipe_file.h"
#include "lanner/api/run_folder.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"

namespace lanner {
namespace {

Split choose_split(const Dataset& dataset, const std::string& wanted, const RunFiles& run, const Observer& observer) {
  const std::string name = wanted.empty() ? "val" : wanted;
  const Split* own = dataset.find_split(name);
  if (name == "val" && has_record(run)) {
    // On the run's own data, a val split that it did not have would hold images that it trained on.
    const DatasetRecord record = DatasetRecord::read(run.dataset());
    Dataset as_trained = own != nullptr && record.is_of(dataset) ? dataset : Dataset();
    if (record.restore_split(as_trained, observer)) return *as_trained.find_split("val");
    if (Split saved = own == nullptr ? record.validation_in(dataset) : Split(); !saved.images.empty()) return saved;
  }
  if (own != nullptr) return *own;
  if (wanted.empty()) {
    observer.diagnostic(
        {.code = "evaluating-other-split",
         .severity = Severity::note,
         .message = fmt::format("the data has no val split, so {} is evaluated", dataset.splits.back().name)});
    return dataset.splits.back();
  }
  std::vector<std::string> names;
  for (const Split& split : dataset.splits) names.push_back(split.name);
  fail(Failure::refused, "no-such-split", fmt::format("the data has no split called {}", wanted),
       fmt::format("give --split with one of {}", fmt::join(names, ", ")), {.file = dataset.root});
}

/// A file that does not name its classes is taken to have the data's, if they are as many and no name fits.
std::vector<Class> assumed_classes(const ModelDescription& model, const Dataset& dataset, const Observer& observer) {
  const bool some_name_fits =
      std::ranges::find_first_of(model.classes, dataset.classes, {}, &Class::name, &Class::name) != model.classes.end();
  if (!model.classes_are_guessed || some_name_fits || model.classes.size() != dataset.classes.size())
    return model.classes;
  observer.diagnostic({.code = "classes-assumed",
                       .severity = Severity::warning,
                       .message = fmt::format("the weights do not name their classes, so they are taken to be {}",
                                              fmt::join(class_names(dataset.classes), ", ")),
                       .help = "if they were trained in another order, give it with --classes"});
  return dataset.classes;
}

void compare_classes(const std::vector<std::string>& known, const Dataset& dataset, const Observer& observer) {
  std::vector<std::string> unknown = class_names(dataset.classes);
  const std::set<std::string_view> names(known.begin(), known.end());
  std::erase_if(unknown, [&](const std::string& name) { return names.contains(name); });
  if (unknown.empty()) return;
  const bool none_shared = unknown.size() == dataset.classes.size();
  const Diagnostic diagnostic{
      .code = "classes-differ",
      .severity = none_shared ? Severity::error : Severity::warning,
      .count = std::ssize(unknown),
      .message = fmt::format("the model does not know {}; its classes are {}", fmt::join(unknown, ", "),
                             fmt::join(known, ", ")),
      .help = "if they are the same things under other names, add --class-map THEIRS=THE_MODELS"};
  if (none_shared) throw Error(Failure::refused, {diagnostic});
  observer.diagnostic(diagnostic);
}

/// Whether it is where the run's data was, or has that data's first images, as after a move.
bool is_the_runs(const fs::path& data, const DatasetRecord& record) {
  std::error_code absent;
  const auto is_same = [&](const fs::path& other) { return fs::equivalent(data, other, absent); };
  if (is_same(record.root) || std::ranges::any_of(record.sources, is_same)) return true;
  const fs::path folder = fs::is_directory(data, absent) ? data : data.parent_path();
  return fs::equivalent(folder, record.root, absent) ||
         (!fs::exists(record.root, absent) && std::ranges::all_of(record.splits, [&](const auto& split) {
           return !split.second.empty() && fs::exists(folder / split.second.begin()->first, absent);
         }));
}

LoadOptions with_saved_ways(const LoadOptions& given, const RunFiles& run, bool is_its_data, const Observer& observer) {
  if (!has_recipe(run)) return given;
  LoadOptions all = resumed_options({.load = given}, readable_recipe(run, observer), run.recipe()).load;
  if (is_its_data) return all;
  // An id may mean something else in other data.
  LoadOptions own = given;
  if (class_rules_of(given).empty())
    std::ranges::remove_copy_if(all.class_rules, std::back_inserter(own.class_rules), [](const ClassRule& rule) {
      return parse_integer(rule.from) || parse_integer(rule.to);
    });
  return own;
}

}  // namespace

std::optional<DatasetRecord> record_of(const RunFiles& run) {
  return has_record(run) ? std::optional(DatasetRecord::read(run.dataset())) : std::nullopt;
}

std::vector<fs::path> sources_of(const DatasetRecord& record) {
  return record.sources.empty() ? std::vector{record.root}
                                : std::vector<fs::path>(record.sources.begin(), record.sources.end());
}

JudgedData judged_data(EvaluateOptions options, const RunFiles& run, const Observer& observer) {
  const std::optional<DatasetRecord> record = record_of(run);
  if (options.data.empty()) {
    if (!record) {
      fail(Failure::usage, "missing-argument",
           fmt::format("{} is not in a run's folder, so it has no data of its own", options.model.string()),
           "name the data too");
    }
    const std::vector<fs::path> sources = sources_of(*record);
    for (const fs::path& source : sources) {
      if (std::error_code absent; fs::exists(source, absent)) continue;
      fail(Failure::refused, "no-such-data", fmt::format("the run's data is no longer at {}", source.string()),
           "name the data where it is now", {.file = source});
    }
    options.data = sources[0];
    options.more_data.assign(sources.begin() + 1, sources.end());
  }
  const LoadOptions load = with_saved_ways(options.load, run, record && is_the_runs(options.data, *record), observer);
  Observer own = observer;
  if (class_rules_of(options.load).empty() && !load.class_rules.empty()) {
    observer.diagnostic({.code = "run-class-map",
                         .severity = Severity::note,
                         .message = "the data is read with the run's " + class_map_option(load.class_rules),
                         .help = "a --class-map of your own takes its place"});
    own.diagnostic = [&](const Diagnostic& one) {
      if (one.code != "class-map-unused") observer.diagnostic(one);
    };
  }
  JudgedData data{load_dataset(options.data, within(load, options.resources), own, options.more_data)};
  data.split = choose_split(data.dataset, options.split, run, observer);
  read_as_predict_does(data.split, options.resources);
  return data;
}

std::vector<Class> classes_against(const ModelDescription& model, const Dataset& dataset, const Observer& observer) {
  std::vector<Class> classes = assumed_classes(model, dataset, observer);
  compare_classes(class_names(classes), dataset, observer);
  return classes;
}

Thresholds thresholds_against(const ModelDescription& model, const std::vector<Class>& classes,
                              const FindOptions& options) {
  const std::vector<double> own = class_thresholds_for(model, options);
  std::map<std::string_view, double> by_name;
  for (size_t i = 0; i < own.size(); ++i) by_name.emplace(model.classes[i].name, own[i]);
  Thresholds thresholds{threshold_for(model, options)};
  for (const Class& one : classes)
    thresholds.by_class.push_back(by_name.try_emplace(one.name, thresholds.common).first->second);
  return thresholds;
}

}  // namespace lanner
