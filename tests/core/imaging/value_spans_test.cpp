#include "lanner/imaging/value_spans.h"

#include <gtest/gtest.h>
#include <opencv2/core.hpp>

#include <vector>

namespace lanner {
namespace {

/// From 7600 to 7700.
cv::Mat thermal(int seed = 1, int depth = CV_16U) {
  cv::Mat picture(150, 200, CV_16U);
  cv::RNG(seed).fill(picture, cv::RNG::UNIFORM, 7600, 7701);
  picture.convertTo(picture, depth);
  return picture;
}

/// Of `first` and so many plain thermal pictures.
PixelRange range_with(const cv::Mat& first, int others = 0, float no_data = NAN) {
  std::vector spans{value_spans_of(first, no_data)};
  for (int i = 0; i < others; ++i) spans.push_back(value_spans_of(thermal(2 + i), NAN));
  return robust_range(spans);
}

cv::Mat painted(cv::Mat picture, cv::Rect area, double value) {
  picture(area).setTo(value);
  return picture;
}

constexpr PixelRange plain{7600, 7700, true};

TEST(ValueSpans, CleanPicturesKeepTheirExtremes) {
  EXPECT_EQ(range_with(thermal(), 9), plain);
  EXPECT_EQ(range_with(painted(thermal(), {5, 5, 1, 1}, 7750)), (PixelRange{7600, 7750, true}));
}

TEST(ValueSpans, StuckPixelsAndFillerOnlyAddAMargin) {
  for (const cv::Rect area : {cv::Rect(0, 0, 1, 1), {7, 12, 3, 3}, {9, 0, 1, 150}, {0, 0, 150, 150}}) {
    EXPECT_EQ(range_with(painted(thermal(), area, 0)), (PixelRange{7587.5, 7700, true})) << area;
    EXPECT_EQ(range_with(painted(thermal(), area, 65535)), (PixelRange{7600, 7712.5, true})) << area;
  }
  EXPECT_EQ(range_with(painted(thermal(), {7, 12, 3, 3}, 41000)).high, 7712.5);
  EXPECT_EQ(range_with(painted(thermal(), {0, 0, 200, 150}, 65535), 1).high, 7712.5);
}

TEST(ValueSpans, SmallAndThinHotObjectsCount) {
  for (int top = 0; top < 20; ++top) EXPECT_EQ(range_with(painted(thermal(), {9, top, 4, 4}, 20000)).high, 20000);
  EXPECT_EQ(range_with(painted(thermal(), {9, 0, 1, 150}, 20000)).high, 20000);
}

TEST(ValueSpans, OnePictureDoesNotFlattenTheRest) {
  EXPECT_EQ(range_with(painted(thermal(), {0, 0, 30, 30}, 50000), 11).high, 7712.5);
  EXPECT_EQ(range_with(painted(thermal(), {0, 0, 30, 30}, 8000), 11).high, 8000);
}

TEST(ValueSpans, WhatHasNoDataHasNoSay) {
  for (const float none : {-5.0F, NAN, INFINITY}) {
    cv::Mat picture = thermal(1, CV_32F);
    std::fill_n(picture.ptr<float>(), picture.total() / 2, none);
    EXPECT_EQ(range_with(picture, 0, -5), plain) << none;
    EXPECT_NEAR(cv::mean(as_rgb(picture, {}, -5).rowRange(75, 150))[0], 127.5, 3) << none;
  }
}

TEST(ValueSpans, ADrawingKeepsItsGround) {
  const cv::Mat black = cv::Mat::zeros(150, 200, CV_16U);
  EXPECT_EQ(range_with(painted(black.clone(), {9, 9, 30, 30}, 3000)), (PixelRange{0, 3000, true}));
  EXPECT_EQ(range_with(painted(black.clone(), {9, 9, 30, 30}, 65535)), (PixelRange{0, 65535, true}));
}

}  // namespace
}  // namespace lanner
