#include "lanner/geometry/resample.h"

#include <gtest/gtest.h>
#include <opencv2/imgproc.hpp>

#include "lanner/base/random.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

constexpr Size mask_size{64, 48};

Polygons some_outline(uint64_t seed) {
  Random random(seed, 0, "outline");
  Polygon part(10);
  for (float& value : part) value = static_cast<float>(random.uniform(-6, 60));
  return {part};
}

cv::Mat bitmap_of(const Rle& mask) { return bitmap_from_rle(mask, mask.size); }

TEST(Affine, ComposesAndInverts) {
  const Affine map = Affine::rotation(0.4, {3, 9}) * Affine{-2, 0.5, 7, 1};
  const Point there = map.map({5, 6});
  const Point back = map.inverse().map(there);
  EXPECT_NEAR(back.x, 5, 1e-12);
  EXPECT_NEAR(back.y, 6, 1e-12);
  EXPECT_NEAR(std::hypot(there.x - 3, there.y - 9), std::hypot(-3 - 3, 4 - 9), 1e-12);
  EXPECT_LT(greatest_gap(Affine::rotation(0.7, {5, 5}).around_ellipse({0, 0, 10, 10}), {0, 0, 10, 10}), 1e-5);
}

TEST(Rle, OverlapAndCentroidAreThoseOfTheBitmaps) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Rle a = rasterise(some_outline(seed), mask_size);
    const Rle b = rasterise(some_outline(seed + 1), mask_size);
    ASSERT_EQ(rle_intersection(a, b), cv::countNonZero(bitmap_of(a) & bitmap_of(b)));
    const cv::Moments moments = cv::moments(bitmap_of(a), true);
    ASSERT_NEAR(rle_centroid(a).x, moments.m10 / moments.m00, 1e-9);
    ASSERT_NEAR(rle_centroid(a).y, moments.m01 / moments.m00, 1e-9);
  }
}

TEST(Resample, RunsWarpAsTheirOutlineDoes) {
  constexpr Size fine{8 * mask_size.width, 8 * mask_size.height};
  const Affine map = Affine::rotation(0.3, {30, 20}) * Affine{-1.2, 1.2, 70, -5};
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Polygons inside{clip(some_outline(seed)[0], mask_size)};
    const Rle runs = warp(inside, Affine::stretch(fine, mask_size), fine);
    const Rle of_runs = warp(runs, map * Affine::stretch(mask_size, fine), mask_size);
    ASSERT_TRUE(rle_is_whole(of_runs));
    ASSERT_LE(cv::countNonZero(bitmap_of(of_runs) != bitmap_of(warp(inside, map, mask_size))), 20) << seed;
  }
}

TEST(Resample, AQuarterSizeMapIsTheShrunkBitmap) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Rle mask = rasterise(some_outline(seed), mask_size);
    cv::Mat_<float> map = cv::Mat::zeros(12, 16, CV_32F);
    add_resampled(mask, strided_weights(16, 4, 1, 2, 64), strided_weights(12, 4, 1, 2, 48), {map[0], map.total()});
    cv::Mat plain;
    cv::resize(bitmap_of(mask) / 255, plain, map.size());
    ASSERT_EQ(cv::countNonZero((map >= 0.5) / 255 != plain), 0) << seed;
  }
}

TEST(Resample, PastingIsTheEnlargedMapCutAtAHalf) {
  cv::RNG random(0);
  for (int trial = 0; trial < 200; ++trial) {
    cv::Mat_<float> map(random.uniform(1, 9), random.uniform(1, 9));
    random.fill(map, cv::RNG::UNIFORM, 0, random.uniform(0.45, 1.2));
    const cv::Rect frame(random.uniform(-20, 50), random.uniform(-20, 40), random.uniform(9, 70),
                         random.uniform(9, 70));
    cv::Mat large;
    cv::resize(map, large, frame.size());
    cv::Mat plain = cv::Mat::zeros(200, 200, CV_8U);
    cv::Mat(large > 0.5).copyTo(plain(frame + cv::Point(20, 20)));
    const cv::Rect2f at(frame);
    const Rle pasted =
        paste({map[0], map.total()}, {map.cols, map.rows}, {at.x, at.y, at.br().x, at.br().y}, mask_size);
    ASSERT_TRUE(rle_is_whole(pasted));
    ASSERT_EQ(cv::countNonZero(bitmap_of(pasted) != plain(cv::Rect(20, 20, mask_size.width, mask_size.height))), 0)
        << trial;
  }
}

TEST(Resample, BrokenMapsAndEmptyFramesPasteSoundly) {
  const std::vector<float> map{NAN, 1, 0, NAN, 1, 1};
  EXPECT_TRUE(rle_is_whole(paste(map, {2, 3}, {3, 3, 40, 40}, mask_size)));
  EXPECT_EQ(rle_area(paste(map, {2, 3}, {5, 5, 5, 5}, mask_size)), 0);
}

}  // namespace
}  // namespace lanner
