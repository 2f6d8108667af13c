#include "lanner/imaging/draw.h"

#include <gtest/gtest.h>
#include <opencv2/core.hpp>

namespace lanner {
namespace {

int black_pixels_with(const std::vector<Annotation>& annotations) {
  cv::Mat picture(400, 400, CV_8UC3, cv::Scalar::all(255)), ink;
  draw_annotations(picture, {400, 400}, annotations);
  cv::inRange(picture, cv::Scalar::all(0), cv::Scalar::all(90), ink);
  return cv::countNonZero(ink);
}

TEST(Captions, AreWholeOrLeftOutAndNeverCoverEachOther) {
  const Annotation first{{.box = {100, 100, 200, 200}}, 11, "penguin 0.93"};
  const int one = black_pixels_with({first});
  ASSERT_GT(one, 0);
  std::vector annotations{first};
  for (float shift = 3; annotations.size() < 30; ++shift) {
    annotations.push_back({{.box = {100 + shift, 100 + shift / 4, 200, 200}}, 11, first.caption});
    const int ink = black_pixels_with(annotations);
    EXPECT_EQ(ink % one, 0) << annotations.size();
    EXPECT_GE(ink / one, std::min<size_t>(annotations.size(), 3));
  }
}

}  // namespace
}  // namespace lanner
