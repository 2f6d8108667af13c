#include "lanner/recipe/earlier_run.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/training_data.h"
#include "lanner/inference/hardware.h"
#include "lanner/recipe/starting_point.h"
#include "lanner/runs/judged_data.h"

namespace lanner {
namespace {

std::optional<DatasetRecord> earlier_record(const TrainOptions& options) {
  const std::string weights = options.recipe.weights.value_or("auto");
  if (!names_a_file(weights)) return std::nullopt;
  return record_of({fs::is_directory(weights) ? fs::path(weights) : fs::path(weights).parent_path()});
}

using Roles = std::map<const LabelledImage*, std::string>;

bool has_role(const Roles& roles, const LabelledImage& image, std::string_view role) {
  const auto found = roles.find(&image);
  return found != roles.end() && found->second == role;
}

void warn_of_seen_images(const Split& validation, const Roles& roles, const Observer& observer) {
  Diagnostic seen{.code = "validating-on-seen",
                  .severity = Severity::warning,
                  .count = 0,
                  .help = "keep the earlier run's training images out of val, or start from other --weights"};
  for (const LabelledImage& image : validation.images) {
    if (has_role(roles, image, "train") && seen.count++ < 10) seen.examples.push_back({.file = image.file.path});
  }
  seen.message = fmt::format("the starting weights were trained on {} of the {}, so scores are too good",
                             format_count(seen.count), count_of(std::ssize(validation.images), "validation image"));
  if (seen.count > 0) observer.diagnostic(seen);
}

/// ensure_validation_split, in which the images of that run stay on the side that they were on. Where the data has a
/// val split of its own, it warns of the images in it that the earlier run trained on.
void split_after_earlier_run(Dataset& dataset, const TrainOptions& options, const Observer& observer) {
  const uint64_t seed = options.recipe.seed.value_or(0);
  const std::optional<DatasetRecord> record = earlier_record(options);
  const Roles roles = record ? record->roles_in(dataset) : Roles();
  if (const Split* validation = dataset.find_split("val")) warn_of_seen_images(*validation, roles, observer);
  if (roles.empty() || dataset.find_split("val") != nullptr) return ensure_validation_split(dataset, seed, observer);

  // With no labelled image to judge on that the weights have not seen, the split is made as for any other run.
  const bool has_unseen = std::ranges::any_of(dataset.splits[0].images, [&](const LabelledImage& image) {
    return !image.is_draft && !image.objects.empty() && !has_role(roles, image, "train");
  });
  ensure_validation_split(dataset, seed, observer, [&](const LabelledImage& image) {
    if (!has_unseen || !roles.contains(&image)) return Side::either;
    return has_role(roles, image, "val") ? Side::val : Side::train;
  });
  warn_of_seen_images(*dataset.find_split("val"), record.value().roles_in(dataset), observer);
}

}  // namespace

Dataset split_data(const TrainOptions& options, const Observer& observer) {
  const auto load = [&](const LoadOptions& ways) {
    return load_dataset(options.data, within(ways, options.resources), observer, options.more_data);
  };
  const uint64_t seed = options.recipe.seed.value_or(0);
  const RunFiles run{options.out};
  Dataset dataset;
  if (options.out.empty() || !fs::exists(run.recipe()) || !fs::exists(run.dataset())) {
    split_after_earlier_run(dataset = load(options.load), options, observer);
    return dataset;
  }
  const DatasetRecord record = DatasetRecord::read(run.dataset());
  try {
    dataset = load(record.in_its_edition(options.load, observer));
  } catch (const Error& error) {
    if (error.failure() != Failure::refused || error.diagnostics()[0].code == "no-such-data") throw;
    Diagnostics diagnostics = error.diagnostics();
    diagnostics.push_back({.code = "dataset-changed",
                           .message = fmt::format("the data passed its check when {} began: its files have changed, or "
                                                  "this version of Lanner reads them differently",
                                                  run.folder.string()),
                           .help = help_for_changed_data(run.folder)});
    throw Error(error.failure(), diagnostics);
  }
  record.restore_split(dataset, observer);
  ensure_validation_split(dataset, seed, observer, [&](const LabelledImage& image) {
    return record.has_set_aside(image, dataset) ? Side::val : Side::train;
  });
  return dataset;
}

void warn_of_lost_classes(const ModelDescription& earlier, const Job& job, const TrainOptions& options,
                          const Observer& observer) {
  std::set<std::string_view> taught;
  for (const LabelledImage& image : job.training().images) {
    for (const Instance& object : image.objects) {
      if (!object.crowd) taught.insert(job.dataset->classes[object.class_index].name);
    }
  }
  std::vector<std::string> lost = class_names(earlier.classes);
  std::erase_if(lost, [&](const std::string& name) { return taught.contains(name); });
  if (lost.empty()) return;
  std::vector<std::string> words;
  if (const auto record = earlier_record(options)) {
    for (const fs::path& source : sources_of(*record)) {
      if (std::error_code absent; !fs::equivalent(source, options.data, absent))
        words.push_back(shell_word(source.native()));
    }
  }
  if (words.empty()) words.emplace_back("OLD_DATA");
  words.push_back(shell_word(options.data.native()));
  for (const fs::path& data : options.more_data) words.push_back(shell_word(data.native()));
  observer.diagnostic(
      {.code = "classes-dropped",
       .severity = Severity::warning,
       .count = std::ssize(lost),
       .message =
           fmt::format("the training images have no {}, which the starting weights know and the new model will not",
                       fmt::join(lost, ", ")),
       .help = fmt::format(
           "to keep them, train on the old and the new data together: lanner train {} --out NEW_RUN --weights {}",
           fmt::join(words, " "), shell_word(options.recipe.weights.value_or("")))});
}

}  // namespace lanner
