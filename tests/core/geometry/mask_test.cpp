#include <gtest/gtest.h>
#include <opencv2/core.hpp>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

constexpr Size size{37, 23};

/// Parts that cross themselves, each other and the image's border.
Polygons random_parts(uint64_t seed) {
  Random random(seed, 0, "polygons");
  Polygons parts(1 + random.below(3));
  for (Polygon& part : parts) {
    part.resize(2 * (3 + random.below(6)));
    for (float& value : part) value = static_cast<float>(random.uniform(-8, 42));
  }
  return parts;
}

bool plainly_inside(const Polygon& part, double x, double y) {
  bool inside = false;
  for (size_t i = 0, j = part.size() - 2; i < part.size(); j = i, i += 2) {
    if ((part[i + 1] > y) == (part[j + 1] > y)) continue;
    inside ^= x < part[i] + (y - part[i + 1]) * (part[j] - part[i]) / (part[j + 1] - part[i + 1]);
  }
  return inside;
}

TEST(Polygons, RasteriseAsATestOfEachPixelDoes) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Polygons parts = random_parts(seed);
    cv::Mat plain(size.height, size.width, CV_8U);
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        plain.at<uint8_t>(y, x) =
            std::ranges::any_of(parts, [&](const Polygon& part) { return plainly_inside(part, x + 0.5, y + 0.5); })
                ? 255
                : 0;
      }
    }
    const Rle rle = rasterise(parts, size);
    ASSERT_TRUE(rle_is_whole(rle));
    ASSERT_EQ(cv::countNonZero(bitmap_from_rle(rle, size) != plain), 0) << seed;
    ASSERT_EQ(rle_from_bitmap(plain, {}, size), rle);
    ASSERT_EQ(rle_area(rle), cv::countNonZero(plain));
    ASSERT_EQ(parse_rle_counts(format_rle_counts(rle.runs)), rle.runs);
  }
}

TEST(Polygons, ClippingKeepsThePixelsInside) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Polygon part = random_parts(seed)[0];
    const Polygons clipped{clip(part, size)};
    ASSERT_EQ(clip(polygons_bounds(clipped), size), polygons_bounds(clipped));
    ASSERT_EQ(rasterise(clipped, size), rasterise({part}, size)) << seed;
  }
}

TEST(Polygons, OutlinesOfAMaskGiveItBack) {
  const Rle rle = rasterise({{2, 2, 20, 5, 9, 21}, box_outline({30, 0, 37, 1}), box_outline({25, 9, 26, 10})}, size);
  EXPECT_EQ(rasterise(outlines_from_rle(rle), size), rle);
}

TEST(Polygons, AreaIgnoresWinding) {
  EXPECT_EQ(polygons_area({{0, 0, 4, 0, 0, 3}, {10, 10, 10, 12, 12, 12, 12, 10}}), 10);
}

TEST(Rle, BoundsFollowRunsAcrossColumns) {
  EXPECT_EQ(rle_bounds({{4, 3}, {4, 1, 7}}), (Box{1, 1, 2, 2}));
  EXPECT_EQ(rle_bounds({{4, 3}, {5, 2, 5}}), (Box{1, 0, 3, 3}));
  EXPECT_EQ(rle_bounds({{4, 3}, {12}}), Box{});
}

TEST(Rle, RefusesTextThatIsNoCounts) {
  for (const char* text : {"1 2", "P", "O", "oooooooooooooooo0"}) EXPECT_FALSE(parse_rle_counts(text)) << text;
}

}  // namespace
}  // namespace lanner
