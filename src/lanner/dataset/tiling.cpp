#include "lanner/dataset/tiling.h"

#include <fmt/ranges.h>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/tiles.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

Size size_of_view(const Box& view) { return {static_cast<int>(view.width()), static_cast<int>(view.height())}; }

std::vector<Instance> objects_in(const Box& view, const std::vector<Instance>& objects) {
  constexpr float least_visible_share = 0.25;
  const Affine tile_from_image{1, 1, -view.x1, -view.y1};
  std::vector<Instance> own;
  for (const Instance& object : objects) {
    if (intersection_area(object.box, view) == 0) continue;
    Instance part{object.class_index, clip(tile_from_image * object.box, size_of_view(view))};
    const float share = part.box.area() / object.box.area();
    part.area = object.area * share;
    part.crowd = object.crowd || share < least_visible_share;
    if (has_mask(object.mask) && !part.crowd) {
      Rle mask = warp(object.mask, tile_from_image, size_of_view(view));
      if (rle_area(mask) > 0) {
        if (share < 0.99F) part.box = rle_bounds(mask);
        part.mask = std::move(mask);
      } else if (share < 0.99F) {
        continue;  // only a corner of its box is here
      }
    }
    if (share > 0.99F || std::min(part.box.width(), part.box.height()) >= 1) own.push_back(std::move(part));
  }
  return own;
}

/// One image's tiles. It is decoded only if the cache lacks one.
class Cutter {
 public:
  Cutter(const LabelledImage& image, PixelRange range) : image_(image), range_(range) {}

  LabelledImage tile(const Box& view) {
    const ImageFile& source = image_.file;
    const std::string digest = sha256(fmt::format(
        "{} {} {} {} {} {} {} {} {} {}", has_room_for_alpha(source.encoding) ? 2 : 1, image_.content_hash,
        source.orientation, source.encoding.bands, range_.low, range_.high, view.x1, view.y1, view.x2, view.y2));
    // A photo's tile loses next to nothing as a JPEG, and is far quicker to read.
    const std::string suffix = source.encoding.codec == Codec::jpeg ? ".jpg" : ".png";
    const fs::path file = cache_folder() / "tiles" / digest.substr(0, 2) / digest.substr(2, 30) /
                          fitting_name(source.path.stem(), fmt::format("-{}-{}{}", view.x1, view.y1, suffix));
    if (!fs::exists(file)) {
      if (picture_.empty()) picture_ = decode_image(source, range_);
      write_file(
          file,
          encode_picture(suffix, picture_(cv::Rect(cv::Point2f(view.x1, view.y1), cv::Point2f(view.x2, view.y2))), 98));
    }
    return {.file = inspect_image(file),
            .objects = objects_in(view, image_.objects),
            .content_hash = content_hash_of(digest),
            .position = image_.position};
  }

 private:
  const LabelledImage& image_;
  PixelRange range_;
  cv::Mat picture_;
};

void add_training_views(const LabelledImage& image, std::vector<Box> tiles, int side, Cutter& cutter, Split& split) {
  const auto has_objects = [&](const Box& view) {
    return std::ranges::count(objects_in(view, image.objects), false, &Instance::crowd) > 0;
  };
  Random(image.content_hash, side, "empty tiles").shuffle(tiles);
  const size_t with_objects = tiles.size() - std::ranges::stable_partition(tiles, has_objects).size();
  tiles.resize(std::min(tiles.size(), std::max<size_t>(2 * with_objects, 2)));
  for (const Box& view : tiles) split.images.push_back(cutter.tile(view));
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
      Cutter cutter(image, whole.pixel_range);
      if (split.name == "train") {
        tiles.size() == 1 ? split.images.push_back(image) : add_training_views(image, tiles, side, cutter, split);
      } else {
        std::vector<Box>& views = tiled.validation.views;
        for (size_t i = 0; tiles.size() > 1 && i < tiles.size(); ++i)
          split.images.push_back(cutter.tile(views.emplace_back(tiles[i])));
        split.images.push_back(image);
        views.push_back({0, 0, tiles.back().x2, tiles.back().y2});
        tiled.validation.firsts.push_back(views.size());
      }
      observer.progress({"cutting tiles", ++done / total});
    }
  }
  return tiled;
}

}  // namespace lanner
