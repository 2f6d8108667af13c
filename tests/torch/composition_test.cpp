#include "lanner/train/composition.h"

#include <opencv2/imgproc.hpp>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"
#include "support.h"

namespace lanner {
namespace {

constexpr SizeRule composed_size{128, 128};

/// Black images, each with one white triangle. Every second one is labelled by runs.
std::vector<LabelledImage> triangles() {
  std::vector<LabelledImage> images;
  for (const Size size : {Size{300, 200}, Size{150, 260}, Size{90, 90}, Size{700, 500}}) {
    const auto w = static_cast<float>(size.width);
    const auto h = static_cast<float>(size.height);
    const Polygons outline{{0.1F * w, 0.2F * h, 0.8F * w, 0.1F * h, 0.4F * w, 0.9F * h}};
    const Rle runs = rasterise(outline, size);
    cv::Mat picture;
    cv::cvtColor(bitmap_from_rle(runs, size), picture, cv::COLOR_GRAY2RGB);
    const fs::path file = scratch_folder() / "triangle.png";
    write_picture(file, picture);
    images.push_back(
        {inspect_image(file),
         {{.box = polygons_bounds(outline), .mask = images.size() % 2 == 0 ? Mask(outline) : Mask(runs)}}});
  }
  return images;
}

TEST(Composition, UnderAnyGeometryMasksStayOnTheirObjectsAndTheCanvasIsTheSame) {
  const std::vector<LabelledImage> images = triangles();
  int64_t objects = 0;
  for (uint64_t position = 0; position < 256; ++position) {
    const auto on = [&](int bit) { return (position >> bit & 1) != 0; };
    const Augmentations augmentations{
        .flip = on(2), .scale = on(3), .crop = on(4), .rotate = on(5), .affine = on(6), .mosaic = on(7)};
    const LabelledImage& own = images[position % images.size()];
    const Composition composition = compose(own, images, composed_size, augmentations, 0, position);
    const ImageFile* reading = nullptr;
    cv::Mat white;
    cv::extractChannel(paint(composition, {}, reading), white, 0);
    ASSERT_EQ((Size{white.cols, white.rows}), canvas_for(own.file.size, composed_size));
    for (const auto& piece : composition.pieces) {
      const double plain_area =
          Affine::stretch(resized(piece.image->file.size, composed_size), piece.image->file.size).determinant();
      ASSERT_LE(std::sqrt(std::abs(piece.placement.canvas_from_image.determinant()) / plain_area),
                1.01 * largest_zoom(augmentations));
    }

    const Scene scene = scene_of(composition);
    cv::Mat unexplained = white > 200;
    for (size_t i = 0; i < scene.objects.size(); ++i, ++objects) {
      const Rle& mask = *scene.mask_of(i);
      const cv::Rect extent(0, 0, mask.size.width, mask.size.height);
      const cv::Mat bitmap = bitmap_from_rle(mask, mask.size);
      ASSERT_GT(cv::mean(white(extent), bitmap)[0], 225) << position;
      ASSERT_LT(greatest_gap(scene.objects[i].box, rle_bounds(mask)), 4) << position;
      unexplained(extent).setTo(0, bitmap);
    }
    if (scene.crowds.empty()) ASSERT_LT(cv::countNonZero(unexplained), 10) << position;
  }
  EXPECT_GT(objects, 200);
}

TEST(Composition, MixupJoinsLabelsAndBlendsEvenly) {
  const std::vector<LabelledImage> images = triangles();
  int mixed = 0;
  for (uint64_t position = 0; position < 80; ++position) {
    const Composition composition = compose(images[2], images, composed_size, {.mixup = true}, 0, position);
    ASSERT_EQ(scene_of(composition).objects.size(), composition.pieces.size());
    if (composition.pieces.size() == 1 || composition.pieces[1].image != &images[1]) continue;
    ++mixed;
    const ImageFile* reading = nullptr;
    // White in the first picture, and a gap beside the narrow second one.
    EXPECT_NEAR(paint(composition, {}, reading).at<cv::Vec3b>(20, 90)[0], (255 + gap_grey) / 2.0, 30);
  }
  EXPECT_GT(mixed, 1);
}

TEST(Composition, ACutObjectsBoxIsRebuiltFromWhatIsLeftOfItsMask) {
  const auto scene_with = [](const Polygon& outline) {
    return scene_of({.objects = {{.box = polygons_bounds({outline}), .mask = Polygons{outline}}}},
                    {{64, 64}, {64, 64}, {}}, 0, 0);
  };
  const Scene cut = scene_with({20, 0, 80, 0, 80, 60, 70, 60, 70, 20, 20, 20});
  ASSERT_EQ(cut.objects.size(), 1);
  EXPECT_EQ(cut.objects[0].box, (Box{20, 0, 64, 20}));
  const Scene gone = scene_with({60, 90, 90, 60, 90, 90});
  EXPECT_TRUE(gone.objects.empty() && gone.crowds.empty());
  const Scene speck = scene_with({9.6F, 9.6F, 10.4F, 9.6F, 10.4F, 10.4F});
  ASSERT_EQ(speck.objects.size(), 1U);
  EXPECT_EQ(speck.mask_of(0), nullptr);
}

}  // namespace
}  // namespace lanner
