#include "lanner/runs/judged_data.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/tasks.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/point_order.h"
#include "lanner/options/recipe_file.h"
#include "lanner/runs/run_folder.h"

namespace lanner {
namespace {

/// The run's validation images, where the data is the run's. A val split that it did not have would hold images that it
/// trained on.
std::optional<Split> runs_validation(const Dataset& dataset, const DatasetRecord& record, bool is_in_place,
                                     const Observer& observer) {
  if (dataset.find_split("val") != nullptr) {
    Dataset as_trained = record.is_of(dataset) ? dataset : Dataset();
    return record.restore_split(as_trained, observer) ? std::optional(*as_trained.find_split("val")) : std::nullopt;
  }
  // The run's data may have grown where it lies. Any other that has pictures of its own is judged as a whole.
  const std::vector<LabelledImage>& images = dataset.splits[0].images;
  const auto roles = record.roles_in(dataset);
  if (is_in_place && roles.empty()) {
    observer.diagnostic(
        {.code = "pictures-replaced",
         .severity = Severity::warning,
         .message = "the data lies where the run's was, but has none of its pictures",
         .help = "if they were only saved again, the run was trained on most, and scores are too good"});
  }
  const bool has_grown = is_in_place && 2 * roles.size() > record.splits.at("train").size();
  if (!has_grown && !std::ranges::all_of(images, [&](const LabelledImage& image) { return roles.contains(&image); }))
    return std::nullopt;
  Split saved = record.validation_in(dataset);
  return saved.images.empty() ? std::nullopt : std::optional(std::move(saved));
}

/// A split with nothing else stays whole, since someone who names the training images wants to see those.
void leave_out_trained_images(JudgedData& data, const DatasetRecord& record, const Observer& observer) {
  const auto was_trained_on = record.members_of("train", data.dataset);
  const auto was_judged_on = record.members_of("val", data.dataset);
  const auto is_seen = [&](const LabelledImage& image) { return was_trained_on(image) && !was_judged_on(image); };
  std::vector<LabelledImage>& images = data.split.images;
  const int64_t count = std::ranges::count_if(images, is_seen);
  if (count == 0) return;
  if (count == std::ssize(images)) {
    return observer.diagnostic({.code = "validating-on-seen",
                                .severity = Severity::warning,
                                .count = count,
                                .message = "the run was trained on each of these images, so scores are too good",
                                .help = "give labelled images that it has not seen"});
  }
  // Saved results keep the ids that `convert` gives.
  for (int number = 1; LabelledImage& image : images) {
    if (image.id.empty()) image.id = std::to_string(number);
    ++number;
  }
  std::erase_if(images, is_seen);
  observer.diagnostic({.code = "seen-images-left-out",
                       .severity = Severity::note,
                       .count = count,
                       .message = fmt::format("{} left out, since the run was trained on them",
                                              count_of(count, "image is", "images are"))});
}

Split choose_split(const Dataset& dataset, const std::string& wanted, const Observer& observer) {
  const Split* own = dataset.find_split(wanted.empty() ? "val" : wanted);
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

void compare_points(const std::vector<Class>& own_classes, const Dataset& dataset, const Observer& observer) {
  for (const Class& theirs : dataset.classes) {
    if (!theirs.skeleton) continue;
    const auto own = std::ranges::find(own_classes, theirs.name, &Class::name);
    if (own == own_classes.end() || (own->skeleton && point_order(*own->skeleton, *theirs.skeleton))) continue;
    if (!own->skeleton) {
      observer.diagnostic(
          {.code = "points-differ",
           .severity = Severity::warning,
           .message = fmt::format("the model has no points for {}, whose keypoint AP is therefore 0", own->name),
           .help = "train on labels that have them"});
      continue;
    }
    const auto listed = [](const Skeleton& skeleton) {
      return fmt::format("{} ({:.300})", count_of(std::ssize(skeleton.names), "point"),
                         fmt::format("{}", fmt::join(skeleton.names, ", ")));
    };
    fail(Failure::refused, "points-differ",
         fmt::format("{} has {} in the data, but {} in the model", own->name, listed(*theirs.skeleton),
                     listed(*own->skeleton)),
         "give the data's points the model's names; or to judge the boxes alone, convert the data with --task boxes",
         {.file = dataset.root});
  }
}

fs::path folder_of_data(const fs::path& data) {
  std::error_code absent;
  return fs::is_directory(data, absent) ? data : data.parent_path();
}

/// Whether the first image of each of the run's splits lies there, as in a copy of its data.
bool has_first_images(const fs::path& data, const DatasetRecord& record) {
  return std::ranges::all_of(record.splits, [&](const auto& split) {
    if (split.second.empty()) return false;
    const std::string& name = split.second.begin()->first;
    const fs::path file = folder_of_data(data) / name;
    std::error_code absent;
    if (!fs::is_regular_file(file, absent)) return false;
    if (const auto hashes = record.contents.find(split.first); hashes != record.contents.end())
      return std::ranges::binary_search(hashes->second, content_hash_of(sha256(read_file(file))));
    return !fs::is_regular_file(record.root / name, absent) || read_file(record.root / name) == read_file(file);
  });
}

/// Whether it is where the run's data was, or is that data after a move.
bool is_the_runs(const fs::path& data, const DatasetRecord& record) {
  std::error_code absent;
  const auto is_same = [&](const fs::path& other) { return fs::equivalent(data, other, absent); };
  return is_same(record.root) || std::ranges::any_of(record.sources, is_same) ||
         fs::equivalent(folder_of_data(data), record.root, absent) ||
         (!fs::exists(record.root, absent) && has_first_images(data, record));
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

JudgedData judged_data(JudgingOptions options, const RunFiles& run, const Observer& observer) {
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
  const bool is_its_data = record && is_the_runs(options.data, *record);
  LoadOptions load = with_saved_ways(options.load, run, is_its_data, observer);
  // A copy may have been converted, so the run's options need not fit it, but its rules do.
  const bool has_its_images = is_its_data || (record && has_first_images(options.data, *record));
  if (has_its_images) load = record->in_its_edition(load, observer);
  load.keeps_leaks = !has_its_images;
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
  data.is_the_runs = has_its_images;
  std::optional<Split> saved;
  if (record && is_one_of(options.split, {"", "val"}))
    saved = runs_validation(data.dataset, *record, is_its_data, observer);
  data.split = saved ? std::move(*saved) : choose_split(data.dataset, options.split, observer);
  if (record && options.split != "train") leave_out_trained_images(data, *record, observer);
  read_as_predict_does(data.split, options.resources);
  return data;
}

void fit_to_task(JudgedData& data, Task task) {
  const bool has_outlines = std::ranges::any_of(data.split.images, [](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, [](const Instance& one) { return one.oriented || has_mask(one.mask); });
  });
  if (task == Task::oriented ? !has_outlines && !data.is_the_runs : task != Task::masks || !has_outlines) return;
  for (LabelledImage& image : data.split.images) {
    for (Instance& object : image.objects) keep_task(object, task, image.file.size);
  }
}

std::vector<Class> classes_against(const ModelDescription& model, const Dataset& dataset, const Observer& observer) {
  std::vector<Class> classes = assumed_classes(model, dataset, observer);
  compare_classes(class_names(classes), dataset, observer);
  if (model.task == Task::keypoints) compare_points(classes, dataset, observer);
  return classes;
}

}  // namespace lanner
