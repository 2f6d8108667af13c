#include "lanner/dataset/training_data.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/training_objects.h"

namespace lanner {
namespace {

constexpr float smallest_side = 4;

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
  diagnostic.help =
      "objects this small are seldom found: if they matter, raise --size, or train on parts of the images with --tile";
  observer.diagnostic(diagnostic);
}

void warn_of_crowded_images(const Dataset& dataset, int64_t most_objects, const std::string& model,
                            const Observer& observer) {
  Diagnostic diagnostic{.code = "more-objects-than-queries", .severity = Severity::warning, .count = 0};
  for (const LabelledImage& image : dataset.find_split("train")->images) {
    const int64_t objects = std::ranges::count(image.objects, false, &Instance::crowd);
    if (objects > most_objects && ++diagnostic.count <= static_cast<int64_t>(most_examples))
      diagnostic.examples.push_back({.file = image.file.path, .excerpt = count_of(objects, "object")});
  }
  if (diagnostic.count == 0) return;
  diagnostic.message =
      fmt::format("{} learns from and finds at most {} objects in an image, and {} more", model, most_objects,
                  count_of(diagnostic.count, "training image has", "training images have"));
  diagnostic.help = "if such images are common, train on parts of them with --tile, or choose another --model";
  observer.diagnostic(diagnostic);
}

}  // namespace lanner
