#include "lanner/imaging/augment.h"

#include <gtest/gtest.h>
#include <opencv2/imgproc.hpp>

#include <set>

#include "lanner/imaging/draw.h"
#include "support/scratch_folder.h"

namespace lanner {
namespace {

TEST(Augment, LabelsStayOnTheirObjectsAndTheCanvasNeverGrows) {
  const support::ScratchFolder folder;
  const SizeRule rule{160, 160};
  for (const auto& [name, size] :
       {std::pair{"small.png", Size{90, 70}}, {"tall.png", {700, 900}}, {"photo.jpg", {2000, 1500}}}) {
    const cv::Rect object(size.width * 3 / 10, size.height / 3, size.width / 4, size.height / 5);
    cv::Mat picture = cv::Mat::zeros(size.height, size.width, CV_8UC3);
    picture(object).setTo(cv::Scalar::all(255));
    const fs::path file = folder.path() / name;
    write_picture(file, picture);
    const ImageFile image = inspect_image(file);
    int mirrored = 0;
    for (int position = 0; position < 24; ++position) {
      const Placement placement =
          place(size, rule,
                {.flip = true, .scale = true, .color = true, .vflip = position % 2 == 0, .rot90 = position % 3 == 0},
                Random(0, position, "placement"));
      const cv::Mat canvas = render(image, {}, placement);
      ASSERT_EQ((Size{canvas.cols, canvas.rows}), canvas_for(size, rule));
      cv::Mat grey;
      cv::extractChannel(canvas, grey, 1);
      // A turned picture's outermost pixels may be left grey.
      cv::rectangle(grey, cv::Rect(0, 0, placement.extent.width, placement.extent.height), 0);
      const cv::Moments moments = cv::moments(grey);
      const cv::Rect2f corners(object);
      const Box box = placement.canvas_from_image * Box{corners.x, corners.y, corners.br().x, corners.br().y};
      if (clip(box, placement.extent) != box) continue;  // a quarter turn has cut it
      EXPECT_NEAR(moments.m10 / moments.m00 + 0.5, (box.x1 + box.x2) / 2, 0.2);
      EXPECT_NEAR(moments.m01 / moments.m00 + 0.5, (box.y1 + box.y2) / 2, 0.2);
      EXPECT_NEAR(moments.m00 / 255 / box.area(), 1, 0.04);
      mirrored += placement.canvas_from_image.scale_x < 0 ? 1 : 0;
    }
    EXPECT_TRUE(mirrored > 4 && mirrored < 20);
  }
}

TEST(Augment, FlipsAndQuarterTurnsReachAllEightFacings) {
  const auto facings_under = [](const Augmentations& on) {
    std::set<std::tuple<bool, bool, bool>> seen;
    for (int position = 0; position < 100; ++position) {
      const Affine map = place({80, 80}, {64, 64}, on, Random(0, position, "placement")).canvas_from_image;
      seen.emplace(map.scale_x == 0, map.scale_x + map.x_from_y < 0, map.scale_y + map.y_from_x < 0);
    }
    return seen.size();
  };
  EXPECT_EQ(facings_under({.vflip = true}), 2);
  EXPECT_EQ(facings_under({.rot90 = true}), 4);
  EXPECT_EQ(facings_under({.flip = true, .rot90 = true}), 8);
}

TEST(Augment, APictureOfAnyLengthCanBeTurned) {
  for (const Size size : {Size{40'000, 1}, Size{3, 32'767}}) {
    const ImageFile image = held_image(cv::Mat(size.height, size.width, CV_8UC3, cv::Scalar::all(255)));
    const cv::Mat canvas = render(image, {}, place(size, {64, 64}, {.rotate = true}, Random(0, 0, "placement")));
    EXPECT_EQ((Size{canvas.cols, canvas.rows}), canvas_for(size, {64, 64}));
  }
}

TEST(Augment, AReducedJpegLiesWhereTheWholeOneDoesInEveryOrientation) {
  const support::ScratchFolder folder;
  cv::Mat picture = cv::Mat::zeros(1201, 1601, CV_8UC3);
  picture(cv::Rect(1000, 800, 400, 304)).setTo(cv::Scalar::all(255));
  write_picture(folder / "odd.jpg", picture);
  const auto centre = [](const cv::Mat& pixels) {
    cv::Mat grey;
    cv::extractChannel(pixels, grey, 1);
    const cv::Moments moments = cv::moments(grey);
    return cv::Point2d(moments.m10 / moments.m00 + 0.5, moments.m01 / moments.m00 + 0.5);
  };
  for (uint8_t orientation = 1; orientation <= 8; ++orientation) {
    const ImageFile image = with_orientation(inspect_image(folder / "odd.jpg"), orientation);
    const Placement placement = place(image.size, {192, 192}, {}, Random(0, 0, "placement"));
    const cv::Point2d whole = centre(decode_image(image, {}));
    const cv::Point2d reduced = centre(render(image, {}, placement));
    EXPECT_NEAR(reduced.x, whole.x * placement.canvas_from_image.scale_x, 0.1) << int{orientation};
    EXPECT_NEAR(reduced.y, whole.y * placement.canvas_from_image.scale_y, 0.1) << int{orientation};
  }
}

TEST(Augment, ColourJitterIsKeyedAndKeepsGreyGrey) {
  const auto jittered = [](int position) {
    cv::Mat pixels(1, 1, CV_8UC3, cv::Scalar::all(90));
    jitter_color(pixels, Random(0, position, "color"));
    return pixels.at<cv::Vec3b>(0, 0);
  };
  EXPECT_EQ(jittered(1), jittered(1));
  EXPECT_NE(jittered(1), jittered(2));
  EXPECT_EQ(jittered(3)[0], jittered(3)[2]);
}

}  // namespace
}  // namespace lanner
