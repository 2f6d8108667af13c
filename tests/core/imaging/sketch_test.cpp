#include "lanner/imaging/sketch.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

TEST(Sketch, FollowsAMaskAtAnySize) {
  for (const float scale : {0.5F, 1.0F, 30.0F}) {
    Polygon corner{20, 0, 140, 0, 140, 30, 60, 40, 50, 100, 20, 100};
    for (float& number : corner) number *= scale;
    const Size size{static_cast<int>(160 * scale), static_cast<int>(100 * scale)};
    const Rle mask = rasterise({corner}, size), drawn = rasterise(sketch_of(mask), size);
    EXPECT_GT(100 * rle_intersection(mask, drawn), 95 * rle_area(rle_union(mask, drawn))) << scale;
  }
}

TEST(Sketch, IsBoundedForNoiseAndEmptyForNothing) {
  Random random(0, 0, "sketch");
  std::vector<PixelSpan> spans;
  for (int64_t at = 0; at < 40'000; ++at) {
    if (random.uniform() < 0.5) spans.push_back({at, at + 1});
  }
  const Polygons parts = sketch_of(rle_from_spans(spans, {200, 200}));
  size_t numbers = 0;
  for (const Polygon& part : parts) numbers += part.size();
  EXPECT_GT(numbers, 0);
  EXPECT_LE(numbers, 2 * most_sketched_corners);
  EXPECT_LE(parts.size(), most_sketched_parts);
  EXPECT_TRUE(sketch_of(rle_from_spans({}, {9, 9})).empty());
  EXPECT_TRUE(sketch_of({}).empty());
}

}  // namespace
}  // namespace lanner
