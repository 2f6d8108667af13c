#include "lanner/api/find.h"

#include <fmt/format.h>

#include "lanner/geometry/tiles.h"
#include "lanner/metrics/mistakes.h"

namespace lanner {
namespace {

std::vector<ImageResult> find_whole(const Finder& model, std::span<const ImageFile> images, Search search,
                                    const Observer& observer) {
  std::vector<ImageResult> results(images.size());
  std::vector<const ImageFile*> files;
  for (const ImageFile& image : images) files.push_back(&image);
  search.on_unreadable = [&](const ImageFile& image, const Error& error) {
    results[&image - images.data()].unreadable = error;
  };
  model.find_each(files, search, observer,
                  [&](size_t image, std::vector<Found> found) { results[image].found = std::move(found); });
  return results;
}

ImageResult find_in_tiles(const Finder& model, const ImageFile& image, int side, const Search& search,
                          const Observer& observer) {
  std::vector<Box> views = tiles_of(image.size, side);
  if (views.size() == 1) return find_whole(model, {&image, 1}, search, observer)[0];
  cv::Mat picture;
  try {
    picture = decode_image(image, model.description().pixel_range);
  } catch (const Error& error) {
    return {.unreadable = error};
  }
  views.push_back({0, 0, static_cast<float>(picture.cols), static_cast<float>(picture.rows)});
  std::vector<ImageFile> tiles;
  for (const Box& view : views)
    tiles.push_back(held_image(picture(cv::Rect(cv::Point2f(view.x1, view.y1), cv::Point2f(view.x2, view.y2)))));

  std::vector<Sighting> sightings;
  for (size_t tile = 0; ImageResult& result : find_whole(model, tiles, search, observer)) {
    const Box& view = views[tile++];
    for (auto& [class_index, score, box, mask] : result.found)
      sightings.push_back(in_image({class_index, score, box, std::move(mask), view}, image.size));
  }
  ImageResult merged;
  for (Sighting& one : merge_sightings(std::move(sightings), image.size, side))
    merged.found.push_back({one.class_index, one.score, one.box, std::move(one.mask)});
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

std::vector<ImageResult> find_objects(const Finder& model, std::span<const ImageFile> images,
                                      const FindOptions& options, const Observer& observer) {
  const Search search{.least_rows = options.most_detections,
                      .least_score = threshold_for(model.description(), options)};
  std::vector<ImageResult> results;
  if (options.tile == 0) results = find_whole(model, images, search, observer);
  while (results.size() < images.size()) {
    const auto done = static_cast<double>(results.size());
    Observer overall = observer;
    overall.progress = [&](const Progress& own) {
      observer.progress({own.task, (done + own.fraction) / static_cast<double>(images.size())});
    };
    results.push_back(find_in_tiles(model, images[results.size()], options.tile, search, overall));
  }
  for (ImageResult& result : results) {
    if (options.most_detections > 0 && std::ssize(result.found) > options.most_detections)
      result.found.resize(options.most_detections);
  }
  return results;
}

}  // namespace lanner
