#include "lanner/imaging/stretch.h"

#include <gtest/gtest.h>
#include <opencv2/imgproc.hpp>

#include "lanner/base/random.h"

namespace lanner {
namespace {

TEST(Stretch, GivesOpenCvsPixels) {
  Random random(0, 0, "stretch");
  for (int round = 0; round < 200; ++round) {
    const auto side = [&] { return 1 + static_cast<int>(random.below(70)); };
    cv::Mat source(side(), side(), CV_8UC3);
    cv::RNG(round).fill(source, cv::RNG::UNIFORM, 0, 256);
    const double mirror = random.chance(0.5) ? -1 : 1;
    const Affine map{mirror * random.uniform(0.1, 3), random.uniform(0.1, 3), random.uniform(-5, 60),
                     random.uniform(-5, 20)};
    cv::Mat picture(side(), side(), CV_8UC3), wanted;
    stretch_onto(picture, source, map);
    cv::warpAffine(source, wanted, cv::Matx23d(map.scale_x, 0, map.shift_x, 0, map.scale_y, map.shift_y),
                   picture.size(), cv::INTER_LINEAR | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
    ASSERT_EQ(cv::norm(picture, wanted, cv::NORM_INF), 0) << round;
  }
}

}  // namespace
}  // namespace lanner
