#include "lanner/imaging/decode.h"

#include <gtest/gtest.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <thread>

#include "lanner/imaging/draw.h"
#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

cv::Mat smooth_picture(cv::Size size) {
  cv::Mat picture(3, 4, CV_8UC3);
  cv::RNG(1).fill(picture, cv::RNG::UNIFORM, 0, 256);
  cv::resize(picture, picture, size);
  return picture;
}

double mean_difference(const cv::Mat& a, const cv::Mat& b) {
  return cv::norm(a, b, cv::NORM_L1) / static_cast<double>(3 * a.total());
}

class Decode : public testing::Test {
 protected:
  fs::path write(const std::string& name, cv::Size size = {201, 120}) {
    write_picture(scratch_ / name, smooth_picture(size));
    return scratch_ / name;
  }

  support::ScratchFolder scratch_;
};

TEST_F(Decode, AgreesWithOpenCvInEveryFormat) {
  for (const char* name : {"a.jpg", "a.png", "a.webp", "a.bmp", "a.tif", "a.ppm", "a.jp2", "a.avif"}) {
    if (!cv::haveImageWriter(name)) continue;
    const ImageFile image = inspect_image(write(name));
    EXPECT_EQ(image.size, (Size{201, 120})) << name;
    EXPECT_EQ(mean_difference(decode_image(image, {}), cv::imread(image.path, cv::IMREAD_COLOR_RGB)), 0) << name;
  }
}

TEST_F(Decode, AReducedJpegIsTheWholeOneResized) {
  const ImageFile image = inspect_image(write("a.jpg", {640, 480}));
  for (const auto& [scale, width] : {std::pair{0.6, 640}, {0.5, 320}, {0.2, 160}, {0.01, 80}}) {
    const cv::Mat reduced = decode_image(image, {}, scale);
    ASSERT_EQ(reduced.cols, width);
    cv::Mat plain;
    cv::resize(decode_image(image, {}), plain, reduced.size(), 0, 0, cv::INTER_AREA);
    EXPECT_LT(mean_difference(reduced, plain), 2);
    EXPECT_GT(decode_bytes(image, scale), reduced.total() * 3 + fs::file_size(image.path));
  }
  EXPECT_LT(decode_bytes({.size = {5120, 3840}, .encoding = image.encoding}, 0.1), 4 << 20);
}

TEST_F(Decode, AFileThatComesBackIsRead) {
  const ImageFile image = inspect_image(write("a.jpg"));
  fs::rename(image.path, scratch_ / "away");
  EXPECT_EQ(support::thrown_by([&] { decode_image(image, {}); }).code, "image-unavailable");
  const std::jthread drive([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    fs::rename(scratch_ / "away", image.path);
  });
  EXPECT_EQ(decode_image(image, {}).cols, 201);
}

TEST_F(Decode, AFileReplacedByAnotherSizeIsRefused) {
  const ImageFile image = inspect_image(write("a.jpg"));
  write("a.jpg", {50, 50});
  EXPECT_EQ(support::thrown_by([&] { decode_image(image, {}); }).code, "damaged-image");
}

TEST_F(Decode, AProgressiveJpegCutAtAnyScanIsRefused) {
  cv::imwrite(scratch_ / "a.jpg", smooth_picture({64, 64}), {cv::IMWRITE_JPEG_PROGRESSIVE, 1});
  const std::string bytes = read_file(scratch_ / "a.jpg");
  const ImageFile image = inspect_image(scratch_ / "a.jpg");
  for (size_t size = 0; size < bytes.size() - 4; ++size) {
    ASSERT_EQ(support::thrown_by([&] { examine_pixels(image, bytes.substr(0, size)); }).code, "damaged-image") << size;
  }
}

TEST(Draw, ScalesLabelsToAReducedPicture) {
  cv::Mat picture(100, 100, CV_8UC3, cv::Scalar::all(0));
  const std::vector<Annotation> annotations{
      {{.box = {100, 100, 300, 300}, .mask = Polygons{{100, 100, 300, 100, 100, 300}}}}};
  draw_annotations(picture, {400, 400}, annotations);
  const auto is_black = [&](int x, int y) { return picture.at<cv::Vec3b>(y, x) == cv::Vec3b(); };
  EXPECT_FALSE(is_black(35, 35));
  EXPECT_FALSE(is_black(75, 60));
  EXPECT_TRUE(is_black(65, 65));
  EXPECT_TRUE(is_black(10, 10));
}

}  // namespace
}  // namespace lanner
