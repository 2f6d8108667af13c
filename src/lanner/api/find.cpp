#include "lanner/api/find.h"

#include <fmt/format.h>

#include "lanner/api/models.h"
#include "lanner/api/open_model.h"
#include "lanner/dataset/input/text.h"
#include "lanner/export/exported_model.h"
#include "lanner/geometry/tiles.h"
#include "lanner/metrics/mistakes.h"

namespace lanner {
namespace {

std::vector<ImageDetections> find_whole(const Predictor& model, std::span<const ImageFile> images, DetectOptions search,
                                        const Observer& observer) {
  std::vector<ImageDetections> results(images.size());
  std::vector<const ImageFile*> files;
  for (const ImageFile& image : images) files.push_back(&image);
  search.on_unreadable = [&](const ImageFile& image, const Error& error) {
    results[&image - images.data()].unreadable = error;
  };
  model.detect_each(files, search, observer,
                    [&](size_t image, std::vector<Instance> found) { results[image].objects = std::move(found); });
  return results;
}

ImageDetections find_in_tiles(const Predictor& model, const ImageFile& image, int side, const DetectOptions& search,
                              const Observer& observer) {
  std::vector<Box> views = tiles_of(image.size, side);
  if (views.size() == 1) return find_whole(model, {&image, 1}, search, observer)[0];
  cv::Mat picture;
  try {
    model.require_room_for(image);
    picture = decode_image(image, model.description().pixel_range);
  } catch (const Error& error) {
    return {.unreadable = error};
  }
  views.push_back({0, 0, static_cast<float>(picture.cols), static_cast<float>(picture.rows)});
  std::vector<ImageFile> tiles;
  for (const Box& view : views)
    tiles.push_back(held_image(picture(cv::Rect(cv::Point2f(view.x1, view.y1), cv::Point2f(view.x2, view.y2)))));

  std::vector<TileDetection> detections;
  for (size_t tile = 0; ImageDetections& result : find_whole(model, tiles, search, observer)) {
    const Box& view = views[tile++];
    for (Instance& one : result.objects) detections.push_back(in_image({std::move(one), view}, image.size));
  }
  ImageDetections merged;
  for (TileDetection& one : merge_tiles(std::move(detections), image.size, side))
    merged.objects.push_back(std::move(static_cast<Instance&>(one)));
  return merged;
}

}  // namespace

double threshold_for(const ModelDescription& model, const FindOptions& options) {
  const auto refuse = [](const char* name, double value, const char* help) {
    fail(Failure::usage, "bad-value", fmt::format("--{} cannot be {}", name, value), help);
  };
  if (options.tile != 0 && (options.tile < SizeRule::smallest_side || options.tile > 1 << 15))
    refuse("tile", options.tile, "give a side in pixels, from 32 to 32,768");
  if (options.most_detections < 0 || options.most_detections > 5000)
    refuse("max-detections", options.most_detections, "give a whole number from 1 to 5,000");
  if (options.threshold == models_threshold) return model.score_threshold.value_or(usual_threshold);
  if (!(options.threshold >= 0 && options.threshold <= 1))
    refuse("threshold", options.threshold, "give a score from 0 to 1");
  return options.threshold;
}

std::vector<ImageDetections> detect_objects(const Predictor& model, std::span<const ImageFile> images,
                                            const FindOptions& options, const Observer& observer) {
  const DetectOptions search{.detection_limit = options.most_detections,
                             .min_score = threshold_for(model.description(), options)};
  std::vector<ImageDetections> results;
  if (options.tile == 0) results = find_whole(model, images, search, observer);
  while (results.size() < images.size()) {
    const auto done = static_cast<double>(results.size());
    Observer overall = observer;
    overall.progress = [&](const Progress& own) {
      observer.progress({own.task, (done + own.fraction) / static_cast<double>(images.size())});
    };
    results.push_back(find_in_tiles(model, images[results.size()], options.tile, search, overall));
  }
  for (ImageDetections& result : results) {
    if (options.most_detections > 0 && std::ssize(result.objects) > options.most_detections)
      result.objects.resize(options.most_detections);
  }
  return results;
}

bool is_onnx_name(const fs::path& file) { return fold(file.extension().string()) == ".onnx"; }

std::unique_ptr<Predictor> open_predictor(const fs::path& file, const ModelChoices& choices, const Resources& resources,
                                          const Observer& observer) {
  if (!is_onnx_name(file)) return std::make_unique<TrainedModel>(file, resources, observer, choices);
  const bool on_cpu = resources.device == "auto" || resources.device == "cpu";
  if (choices.size || !choices.class_names.empty() || !on_cpu || resources.memory_bytes > 0) {
    fail(Failure::usage, "bad-value",
         "an ONNX file has its size and classes built in, and runs on the CPU with no budget",
         "leave out --size, --classes, --device and --memory");
  }
  return std::make_unique<ExportedModel>(MappedFile(file).bytes(), file, resources.threads);
}

std::vector<ModelReport> list_models() {
  std::vector<ModelReport> reports;
  for (const ModelSpec* spec : all_specs()) {
    const auto is_cached = [](const PublishedWeights& weights) { return fs::exists(cache_file_of(weights.file)); };
    reports.push_back(
        {find_model(spec->name), parameter_count(*spec, 80), std::ranges::any_of(spec->weights, is_cached)});
  }
  return reports;
}

}  // namespace lanner
