#include "lanner/inference/tiled_predictor.h"

namespace lanner {

std::vector<Instance> TiledPredictor::detect_in_tiles(const ImageFile& image, const PredictorOptions& options,
                                                      const Observer& observer) const {
  std::vector<Box> windows = tiles_of(image.size, side_);
  std::vector<Instance> found;
  if (windows.size() == 1) {
    model_.detect_each(std::array{&image}, options, observer,
                       [&](size_t, std::vector<Instance> own) { found = std::move(own); });
    return found;
  }
  cv::Mat picture;
  try {
    model_.require_room_for(image);
    picture = decode_image(image, description().pixel_range);
  } catch (const Error& error) {
    options.on_unreadable(image, error);
    return found;
  }
  windows.push_back({0, 0, static_cast<float>(picture.cols), static_cast<float>(picture.rows)});
  std::vector<ImageFile> tiles;
  for (const Box& window : windows)
    tiles.push_back(
        held_image(picture(cv::Rect(cv::Point2f(window.x1, window.y1), cv::Point2f(window.x2, window.y2)))));
  std::vector<const ImageFile*> files;
  for (const ImageFile& tile : tiles) files.push_back(&tile);
  std::vector<TileDetection> detections;
  PredictorOptions wider = options;
  wider.min_score *= credible_share;
  model_.detect_each(files, wider, observer, [&](size_t tile, std::vector<Instance> own) {
    for (Instance& one : own) detections.push_back({std::move(one), windows[tile]});
  });
  return merged_tiles(std::move(detections), image.size, side_);
}

void TiledPredictor::detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options,
                                 const Observer& observer, const TakeDetections& take) const {
  if (side_ == 0) return model_.detect_each(images, options, observer, take);
  for (size_t index = 0; index < images.size(); ++index) {
    Observer overall = observer;
    overall.progress = [&](const Progress& own) {
      observer.progress({own.task, (static_cast<double>(index) + own.fraction) / static_cast<double>(images.size())});
    };
    take(index, detect_in_tiles(*images[index], options, overall));
  }
}

}  // namespace lanner
