#include "lanner/geometry/tiles.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// What a perfect model finds of rectangles in a window.
void sight(const std::vector<Box>& objects, const Box& window, Size image, std::vector<TileDetection>& detections) {
  const Size own{static_cast<int>(window.width()), static_cast<int>(window.height())};
  for (const Box& object : objects) {
    const Box seen = clip(Affine{1, 1, -window.x1, -window.y1} * object, own);
    if (seen.area() > 0)
      detections.push_back(
          in_image({{.box = seen, .mask = rasterise({box_outline(seen)}, own), .score = 0.9F}, window}, image));
  }
}

TEST(Tiles, GiveEachObjectOnceAndWhole) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed, 0, "tiles");
    const auto pick = [&](int low, int high) {
      return static_cast<float>(low + static_cast<int>(random.uniform() * (high - low)));
    };
    const Size image{static_cast<int>(pick(210, 700)), static_cast<int>(pick(90, 700))};
    std::vector<Box> objects;
    for (int i = 0; i < 30; ++i) {
      const float x = pick(0, image.width - 8);
      const float y = pick(0, image.height - 8);
      const int largest = i % 3 == 0 ? 300 : 40;
      const Box box = clip(Box{x, y, x + pick(8, largest), y + pick(8, largest)}, image);
      if (std::ranges::none_of(objects, [&](const Box& other) { return intersection_area(box, other) > 0; }))
        objects.push_back(box);
    }
    std::vector<TileDetection> detections;
    for (const Box& tile : tiles_of(image, 200)) sight(objects, tile, image, detections);
    if (seed % 2 == 0) sight(objects, clip(Box{0, 0, 1e4, 1e4}, image), image, detections);

    const std::vector<TileDetection> merged = merge_tiles(detections, image, 200);
    ASSERT_EQ(merged.size(), objects.size()) << seed;
    for (const TileDetection& one : merged) {
      EXPECT_EQ(std::ranges::count(objects, one.box), 1) << seed;
      EXPECT_EQ(*one.rle(), rasterise({box_outline(one.box)}, image)) << seed;
    }
  }
}

TEST(Tiles, LoseNoneOfManyObjects) {
  const Size image{4000, 4000};
  std::vector<TileDetection> detections;
  for (const Box& tile : tiles_of(image, 200)) {
    for (int y = (static_cast<int>(tile.y1) + 29) / 25 * 25; y + 15 < static_cast<int>(tile.y2); y += 25) {
      for (int x = (static_cast<int>(tile.x1) + 29) / 25 * 25; x + 15 < static_cast<int>(tile.x2); x += 25)
        detections.push_back({{.box = Affine{1, 1, static_cast<double>(x) - tile.x1, static_cast<double>(y) - tile.y1} *
                                      Box{0, 0, 10, 10}},
                              tile});
    }
  }
  EXPECT_EQ(merged_tiles(detections, image, 200).size(), 159 * 159);
}

TEST(Tiles, AWeakViewHidesNoObjectAndAPieceGetsNoSecondClass) {
  const Size image{360, 200};
  const Box left{0, 0, 200, 200}, right{160, 0, 360, 200};
  const TileDetection piece{{.box = {180, 50, 200, 90}, .score = 0.9F}, left};
  const auto merged = [&](int class_index, float score) {
    return merge_tiles({piece, {{.class_index = class_index, .box = {180, 50, 230, 90}, .score = score}, right}}, image,
                       200);
  };
  EXPECT_EQ(merged(0, 0.05F).at(0).score, 0.9F);
  EXPECT_EQ(merged(0, 0.7F).at(0).score, 0.9F);
  EXPECT_EQ(merged(0, 0.7F).at(0).box.x2, 230);
  EXPECT_EQ(merged(1, 0.8F).size(), 1);
}

TEST(Tiles, ASmallImageIsItsOnlyOne) { EXPECT_EQ(tiles_of({100, 50}, 100), (std::vector<Box>{{0, 0, 100, 50}})); }

}  // namespace
}  // namespace lanner
