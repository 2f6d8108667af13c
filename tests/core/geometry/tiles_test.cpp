#include "lanner/geometry/tiles.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// What a perfect model finds of rectangles in a view.
void sight(const std::vector<Box>& objects, const Box& view, Size image, std::vector<TileDetection>& detections) {
  const Size own{static_cast<int>(view.width()), static_cast<int>(view.height())};
  for (const Box& object : objects) {
    const Box seen = clip(Affine{1, 1, -view.x1, -view.y1} * object, own);
    if (seen.area() > 0)
      detections.push_back(
          in_image({{.box = seen, .mask = rasterise({box_outline(seen)}, own), .score = 0.9F}, view}, image));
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

TEST(Tiles, ASmallImageIsItsOnlyOne) { EXPECT_EQ(tiles_of({100, 50}, 100), (std::vector<Box>{{0, 0, 100, 50}})); }

}  // namespace
}  // namespace lanner
