
#include <algorithm>
#include <cmath>

#include "lanner/dataset/checks/checks.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

constexpr int64_t fewest_to_learn = 10;

}  // namespace

void refuse_crowd_classes(const Labels& labels, const ClassTable& table, Findings& findings) {
  std::vector<std::optional<Place>> first_crowd(table.classes.size());
  std::vector<bool> has_objects(table.classes.size());
  for (const ImageRecord& record : labels.records) {
    for (const Label& label : record.labels) {
      const int index = table.index_of_entry[label.class_entry];
      if (index < 0) continue;
      if (!label.crowd) has_objects[index] = true;
      if (label.crowd && !first_crowd[index]) first_crowd[index] = labels.place_of(record, label);
    }
  }
  Diagnostic diagnostic{.code = "all-crowd",
                        .help =
                            "a crowd is a region to ignore, so nothing would be learned; if these are single objects, "
                            "add --crowd-as-objects"};
  std::vector<std::string> names;
  for (size_t i = 0; i < table.classes.size(); ++i) {
    const std::optional<Place>& place = first_crowd[i];
    if (has_objects[i] || !place) continue;
    names.push_back(table.classes[i].name);
    diagnostic.examples.push_back(*place);
  }
  if (names.empty()) return;
  diagnostic.count = std::ssize(names);
  diagnostic.message = fmt::format("every label of {} is marked iscrowd: {}",
                                   count_of(diagnostic.count, "class", "classes"), excerpt_of_list(names));
  findings.add(std::move(diagnostic));
}

void refuse_heavy_losses(const Dataset& dataset, int64_t images, int64_t objects, double max_discard,
                         Findings& findings) {
  const auto share = [&](Loss loss, int64_t total) {
    return static_cast<double>(findings.lost(loss)) / static_cast<double>(std::max<int64_t>(total, 1));
  };
  const bool images_worse = share(Loss::image, images) >= share(Loss::object, objects);
  const Loss loss = images_worse ? Loss::image : Loss::object;
  const int64_t total = images_worse ? images : objects;
  if (share(loss, total) > max_discard) {
    findings.add(
        {.code = "too-much-discarded",
         .count = findings.lost(loss),
         .message = fmt::format("repairs would discard {} of {} ({:.1f}%), and {:g}% is the most allowed",
                                format_count(findings.lost(loss)), count_of(total, images_worse ? "image" : "object"),
                                100 * share(loss, total), 100 * max_discard),
         .help = fmt::format("mend what the warnings name, or accept the loss with --max-discard {:g}%",
                             std::min(100.0, std::floor(100 * share(loss, total)) + 1)),
         .examples = findings.examples_of(loss)});
  }
  if (findings.has_errors()) return;
  const auto has_objects = [](const Split& split) {
    return std::ranges::any_of(
        split.images, [](const LabelledImage& image) { return !std::ranges::all_of(image.objects, &Instance::crowd); });
  };
  const Split* train = dataset.find_split("train");
  if (train != nullptr ? !has_objects(*train) : std::ranges::none_of(dataset.splits, has_objects)) {
    findings.add(
        {.code = "no-objects",
         .message = fmt::format("the {} has no usable objects", train != nullptr ? "training split" : "dataset"),
         .help = "label some objects, or check that the export included the labels",
         .examples = {{.file = dataset.root}}});
  } else if (const Split* val = dataset.find_split("val"); val != nullptr && !has_objects(*val)) {
    findings.add({.code = "empty-validation",
                  .severity = Severity::warning,
                  .message = "the validation split has no objects, so there will be no scores",
                  .help = "label it, or remove it and let Lanner set some training images aside"});
  }
}

void report_class_balance(const Dataset& dataset, Findings& findings) {
  std::vector<int64_t> in_train(dataset.classes.size());
  std::vector<int64_t> elsewhere(dataset.classes.size());
  bool any_mask = false;
  for (const Split& split : dataset.splits) {
    const bool trains = &split == &dataset.splits.front();
    for (const LabelledImage& image : split.images) {
      for (const Instance& object : image.objects) {
        if (object.crowd) continue;
        ++(trains ? in_train : elsewhere)[object.class_index];
        any_mask |= has_mask(object.mask);
      }
    }
  }
  const bool will_be_outlined = dataset.task == Task::masks && dataset.edition >= Edition::third;
  for (size_t i = 0; any_mask && !will_be_outlined && i < dataset.splits.size(); ++i) {
    for (const LabelledImage& image : dataset.splits[i].images) {
      const auto count = std::ranges::count_if(
          image.objects, [](const Instance& object) { return !object.crowd && !has_mask(object.mask); });
      if (count > 0) findings.add(problems::box_only, {.file = image.file.path}, count);
    }
  }
  if (findings.has_errors()) return;

  const auto report = [&](const char* code, Severity severity, std::string_view what, const char* help,
                          const auto& applies) {
    std::vector<std::string> names;
    for (size_t i = 0; i < dataset.classes.size(); ++i) {
      if (applies(in_train[i], elsewhere[i]))
        names.push_back(dataset.classes[i].name + (in_train[i] > 0 ? fmt::format(" ({})", in_train[i]) : ""));
    }
    if (names.empty()) return;
    findings.add({.code = code,
                  .severity = severity,
                  .count = std::ssize(names),
                  .message = fmt::format("found {} {}: {}", count_of(std::ssize(names), "class", "classes"), what,
                                         excerpt_of_list(names)),
                  .help = help});
  };
  report("class-not-in-train", Severity::warning, "with objects in val or test, but none to train on",
         "it cannot be learned: move some of its images to train, or merge it into another with --class-map",
         [](int64_t train, int64_t other) { return train == 0 && other > 0; });
  report("rare-class", Severity::warning, fmt::format("with under {} objects to train on", fewest_to_learn),
         "label more of them, or merge them into others with --class-map",
         [](int64_t train, int64_t) { return train > 0 && train < fewest_to_learn; });
  report("unused-class", Severity::note, "with no objects at all",
         "they keep their place in the model; --class-map NAME=- leaves one out",
         [](int64_t train, int64_t other) { return train == 0 && other == 0; });
}

}  // namespace lanner
