#include "lanner/api/find.h"

#include <fmt/format.h>

#include "lanner/dataset/input/text.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/tiled_predictor.h"

namespace lanner {
namespace {

/// The classes of --only. A command line cuts "bolt, rusty" in two, so names that are not all classes by themselves may
/// be one class together.
std::vector<size_t> classes_called(const ModelDescription& model, std::span<const std::string> given) {
  const std::vector<std::string> names = class_names(model.classes);
  const auto is_class = [&](const std::string& name) { return std::ranges::count(names, compose(trim(name))) > 0; };
  std::vector<size_t> indices;
  while (!given.empty()) {
    size_t taken = 1;
    std::string name = given[0];
    for (const std::string& other : names) {
      const auto parts = split_fields(other, ",");
      const auto next = given.first(std::min(parts.size(), given.size()));
      if (parts.size() <= taken || !std::ranges::equal(parts, next, {}, trim) || std::ranges::all_of(next, is_class))
        continue;
      taken = parts.size();
      name = other;
    }
    indices.push_back(class_called(model, name, "--only"));
    given = given.subspan(taken);
  }
  return indices;
}

}  // namespace

void require_sound(const ModelDescription& model, const DetectOptions& options) {
  const auto refuse = [](const char* name, double value, const char* help) {
    fail(Failure::usage, "bad-value", fmt::format("--{} cannot be {}", name, value), help);
  };
  if (const int tile = options.tile.value_or(0); tile != 0 && (tile < SizeRule::smallest_side || tile > 1 << 15))
    refuse("tile", tile, "give a side in pixels, from 32 to 32,768");
  if (options.most_detections < 0 || options.most_detections > 5000)
    refuse("max-detections", options.most_detections, "give a whole number from 1 to 5,000");
  if (options.iou && !(*options.iou >= 0 && *options.iou <= 1))
    refuse("iou", *options.iou, "give an overlap from 0 to 1");
  class_thresholds_for(model, options.thresholds);
  classes_called(model, options.only);
}

void detect_each_image(const Predictor& model, std::span<const ImageFile> images, const DetectOptions& options,
                       const Observer& observer, const std::function<void(size_t, ImageDetections)>& take) {
  const ModelDescription& description = model.description();
  require_sound(description, options);
  std::vector<double> thresholds = class_thresholds_for(description, options.thresholds);
  if (!options.only.empty()) {
    const std::vector<double> all = std::exchange(thresholds, std::vector<double>(thresholds.size(), INFINITY));
    for (const size_t index : classes_called(description, options.only)) thresholds[index] = all[index];
  }
  std::map<const ImageFile*, Error> unreadable;
  if (options.row_per_class && model.gives_one_row()) {
    fail(Failure::usage, "bad-value", "this file was exported with one row for each object",
         "leave --row-per-class out, or export the file again with it");
  }
  RowRule rule = row_rule(description, options.row_per_class);
  rule.class_iou = options.iou;
  const double least = std::ranges::min(thresholds);
  const PredictorOptions search{
      .on_unreadable = [&](const ImageFile& image, const Error& error) { unreadable.emplace(&image, error); },
      .detection_limit = options.most_detections,
      .min_score = least / (options.with_doubt ? 2 : 1),
      .kept_bytes = options.kept_bytes,
      .nms_iou = options.iou,
      .complete_from = std::max(least, options.complete_from),
      // Some will go as a second row of an object.
      .enough_rows =
          options.only.empty() && options.thresholds.by_class.empty() ? 3 * int64_t{options.most_detections} : 0,
      .row_per_class = options.row_per_class};
  std::vector<ImageFile> copies(images.begin(), images.end());
  std::vector<const ImageFile*> files;
  for (ImageFile& image : copies) {
    image.may_be_reduced = options.reduces_jpegs;
    files.push_back(&image);
  }
  detect_for_rows(TiledPredictor(model, options.tile.value_or(description.tile)), files, search, observer,
                  [&](size_t index, std::vector<Instance> found) {
                    if (const auto failed = unreadable.extract(files[index]))
                      return take(index, {.unreadable = failed.mapped()});
                    keep_rows(found, rule);
                    calibrate(found, description.calibration);
                    const double doubt = options.with_doubt ? doubt_of(found, thresholds) : 0;
                    std::erase_if(found, [&](const Instance& one) { return one.score < thresholds[one.class_index]; });
                    if (options.most_detections > 0 && std::ssize(found) > options.most_detections)
                      found.resize(options.most_detections);
                    take(index, {.objects = std::move(found), .doubt = doubt});
                  });
}

std::vector<ImageDetections> detect_objects(const Predictor& model, std::span<const ImageFile> images,
                                            const DetectOptions& options, const Observer& observer) {
  std::vector<ImageDetections> results(images.size());
  detect_each_image(model, images, options, observer,
                    [&](size_t index, ImageDetections own) { results[index] = std::move(own); });
  return results;
}

}  // namespace lanner
