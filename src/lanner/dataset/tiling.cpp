#include "lanner/dataset/tiling.h"

#include <fmt/ranges.h>

#include <span>

#include "lanner/base/cache.h"
#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/shape.h"
#include "lanner/geometry/tiles.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

Size size_of_window(const Box& window) { return {static_cast<int>(window.width()), static_cast<int>(window.height())}; }

std::vector<Instance> objects_in(const Box& window, const std::vector<Instance>& objects) {
  constexpr float least_visible_share = 0.25;
  const Affine tile_from_image{1, 1, -window.x1, -window.y1};
  std::vector<Instance> own;
  for (const Instance& object : objects) {
    if (intersection_area(object.box, window) == 0) continue;
    auto [part, visible_share, box, share, outline] = warp(object, tile_from_image, size_of_window(window));
    const bool is_cut = share < 0.99F;
    part.area = object.area * share;
    part.crowd |= share < least_visible_share;
    if (part.crowd) keep_shapes_of(Task::boxes, part);
    // Where only a corner of its box is here, the outline is empty.
    part.box = is_cut && !part.crowd ? outline.value_or(box) : box;
    if (share > 0.99F || std::min(part.box.width(), part.box.height()) >= 1) own.push_back(std::move(part));
  }
  return own;
}

/// The files of one image's tiles.
struct TileFiles {
  ImageFile source;
  PixelRange range;
  std::vector<std::pair<fs::path, Box>> windows;

  /// Writes those that the cache lacks or has damaged. The image is decoded only if there is one.
  void complete() const {
    cv::Mat picture;
    for (const auto& [file, window] : windows) {
      if (read_sealed(file)) continue;
      if (picture.empty()) picture = decode_image(source, range);
      const cv::Rect part(cv::Point2f(window.x1, window.y1), cv::Point2f(window.x2, window.y2));
      write_sealed(file, encode_picture(file.extension(), picture(part), 98));
    }
  }
};

/// With a checksum, so that later damage is seen when the tile is decoded.
ImageFile checked_tile(const fs::path& file) {
  const std::string bytes = read_file(file);
  ImageFile tile = inspect_image(file, bytes);
  tile.encoding.file_bytes = std::ssize(bytes);
  tile.encoding.checksum = std::hash<std::string_view>()(bytes);
  return tile;
}

void add_tiles(const LabelledImage& image, PixelRange range, const std::vector<Box>& windows, Split& split) {
  const ImageFile& source = image.file;
  const auto files = std::make_shared<TileFiles>(TileFiles{source, range});
  const fs::path folder = cache_folder() / "tiles";
  // A photo's tile loses next to nothing as a JPEG, and is far quicker to read.
  const std::string suffix = source.encoding.codec == Codec::jpeg ? ".jpg" : ".png";
  const size_t first = split.images.size();
  for (const Box& window : windows) {
    const std::string digest = sha256(fmt::format(
        "{} {} {} {} {} {} {} {} {} {}", has_room_for_alpha(source.encoding) ? 2 : 1, image.content_hash,
        source.orientation, source.encoding.bands, range.low, range.high, window.x1, window.y1, window.x2, window.y2));
    const fs::path file = folder / digest.substr(0, 2) / digest.substr(2, 30) /
                          fitting_name(source.path.stem(), fmt::format("-{}-{}{}", window.x1, window.y1, suffix));
    files->windows.emplace_back(file, window);
    split.images.push_back({.file = {.path = file},
                            .objects = objects_in(window, image.objects),
                            .content_hash = content_hash_of(digest),
                            .position = image.position});
  }
  files->complete();
  for (LabelledImage& tile : std::span(split.images).subspan(first)) {
    add_remaker(tile.file.path, [files] { files->complete(); });
    tile.file = checked_tile(tile.file.path);
  }
}

void add_training_windows(const LabelledImage& image, std::vector<Box> tiles, int side, PixelRange range,
                          Split& split) {
  const auto has_objects = [&](const Box& window) {
    return std::ranges::count(objects_in(window, image.objects), false, &Instance::crowd) > 0;
  };
  Random(image.content_hash, side, "empty tiles").shuffle(tiles);
  const size_t with_objects = tiles.size() - std::ranges::stable_partition(tiles, has_objects).size();
  tiles.resize(std::min(tiles.size(), std::max<size_t>(2 * with_objects, 2)));
  add_tiles(image, range, tiles, split);
  LabelledImage whole = image;
  for (Instance& object : whole.objects)
    object.crowd |= std::max(object.box.width(), object.box.height()) < longest_in_a_tile(side);
  if (std::ranges::count(whole.objects, false, &Instance::crowd) > 0) split.images.push_back(std::move(whole));
}

}  // namespace

TiledDataset cut_into_tiles(const Dataset& whole, int side, const Observer& observer) {
  TiledDataset tiled{
      {whole.format, whole.root, whole.classes, {{"train"}, {"val"}}, whole.pixel_range, whole.more_roots},
      {whole.find_split("val"), side}};
  const auto total =
      static_cast<double>(whole.find_split("train")->images.size() + whole.find_split("val")->images.size());
  double done = 0;
  for (Split& split : tiled.dataset.splits) {
    for (const LabelledImage& image : whole.find_split(split.name)->images) {
      stop_if_asked(observer);
      const std::vector<Box> tiles = tiles_of(image.file.size, side);
      if (split.name == "train") {
        tiles.size() == 1 ? split.images.push_back(image)
                          : add_training_windows(image, tiles, side, whole.pixel_range, split);
      } else {
        std::vector<Box>& windows = tiled.validation.windows;
        if (tiles.size() > 1) {
          add_tiles(image, whole.pixel_range, tiles, split);
          windows.insert(windows.end(), tiles.begin(), tiles.end());
        }
        split.images.push_back(image);
        windows.push_back({0, 0, tiles.back().x2, tiles.back().y2});
        tiled.validation.firsts.push_back(windows.size());
      }
      observer.progress({"cutting tiles", ++done / total});
    }
  }
  return tiled;
}

}  // namespace lanner
