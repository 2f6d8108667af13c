#include "lanner/dataset/advice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

constexpr float smallest_side = 4;

/// Visits the objects of the first split, which is train where there is one.
template <typename Visit>
void for_training_objects(const Dataset& dataset, const Visit& visit) {
  if (dataset.splits.empty()) return;
  for (const LabelledImage& image : dataset.splits.front().images) {
    for (const Instance& object : image.objects) {
      if (!object.crowd) visit(image, object);
    }
  }
}

/// The name of the right-hand twin of a left-hand class; empty for any other.
std::string mirrored(std::string name) {
  if (const size_t at = name.find("left"); at != std::string::npos) return name.replace(at, 4, "right");
  const auto is_gap = [](char letter) { return letter == '_' || letter == '-' || letter == ' '; };
  if (name.size() > 2 && name.front() == 'l' && is_gap(name[1])) return name.replace(0, 1, "r");
  if (name.size() > 2 && name.back() == 'l' && is_gap(name[name.size() - 2]))
    return name.replace(name.size() - 1, 1, "r");
  return "";
}

}  // namespace

void warn_of_small_objects(const Dataset& dataset, int long_side, const Observer& observer) {
  Diagnostic diagnostic{.code = "small-objects", .severity = Severity::warning, .count = 0};
  int64_t total = 0;
  for_training_objects(dataset, [&](const LabelledImage& image, const Instance& object) {
    ++total;
    const float scale =
        static_cast<float>(long_side) / static_cast<float>(std::max(image.file.size.width, image.file.size.height));
    const float width = object.box.width() * scale;
    const float height = object.box.height() * scale;
    if (std::min(width, height) >= smallest_side || ++diagnostic.count > static_cast<int64_t>(most_examples)) return;
    diagnostic.examples.push_back(
        {.file = image.file.path,
         .excerpt = fmt::format("{}, {:.1f} x {:.1f} pixels", excerpt_of(dataset.classes[object.class_index].name),
                                width, height)});
  });
  if (diagnostic.count == 0) return;
  diagnostic.message = fmt::format("at size {}, a side is under {} pixels in {} of {}", long_side, smallest_side,
                                   format_count(diagnostic.count), count_of(total, "training object"));
  diagnostic.help = "objects this small are seldom found: if they matter, raise --size or cut the images into tiles";
  observer.diagnostic(diagnostic);
}

void warn_of_mirrored_classes(const Dataset& dataset, const Observer& observer) {
  std::set<std::string> names;
  for (const Class& own : dataset.classes) names.insert(fold(own.name));
  std::vector<std::string> pairs;
  for (const std::string& name : names) {
    if (const std::string twin = mirrored(name); names.contains(twin))
      pairs.push_back(fmt::format("{} and {}", name, twin));
  }
  if (pairs.empty()) return;
  observer.diagnostic({.code = "mirrored-classes",
                       .severity = Severity::warning,
                       .count = std::ssize(pairs),
                       .message = "flipping an image turns one class into the other: " +
                                  excerpt_of(fmt::format("{}", fmt::join(pairs, ", "))),
                       .help = "train without flip, as in --augment scale,color"});
}

Task task_of(const Dataset& dataset) {
  int64_t lead = 0;
  for_training_objects(dataset,
                       [&](const LabelledImage&, const Instance& object) { lead += has_mask(object.mask) ? 1 : -1; });
  return lead > 0 ? Task::masks : Task::boxes;
}

void require_labels_for(Task task, const Dataset& dataset, const std::vector<std::string>& box_models) {
  if (!has_masks(task)) return;
  bool any = false;
  for_training_objects(dataset, [&](const LabelledImage&, const Instance& object) { any |= has_mask(object.mask); });
  if (any) return;
  fail(Failure::refused, "no-masks", "this model learns masks, but the labels are all boxes",
       fmt::format("label outlines, or choose a model that detects boxes{}{}", box_models.empty() ? "" : ": ",
                   fmt::join(box_models, ", ")),
       {.file = dataset.root});
}

}  // namespace lanner
