#include "lanner/train/order.h"

#include <set>

#include "jobs.h"
#include "lanner/imaging/picture_cache.h"
#include "lanner/train/loader.h"

namespace lanner {
namespace {

TEST(Order, BatchesShareACanvasAndEveryWindowKeepsItsSamples) {
  Random random(0, 0, "shapes");
  for (const int count : {3, 50, 400}) {
    std::vector<LabelledImage> images;
    constexpr std::array<Size, 5> shapes{{{640, 480}, {480, 640}, {640, 360}, {500, 500}, {900, 300}}};
    while (std::ssize(images) < count) images.push_back({.file = {.size = shapes.at(random.below(5))}});
    Recipe recipe{.model = {.size = {640, 640}}, .batch = 8, .batching = Batching::canvas};
    const Recipe plain{.model = recipe.model, .batch = 8, .batching = Batching::shuffled};
    Order order(images, recipe), shuffled(images, plain);
    const int64_t window = std::max(32, count / 8);
    std::set<std::pair<int64_t, const LabelledImage*>> own, wanted;
    int mixed = 0;
    for (int64_t step = window; step < 2 * window; ++step) {
      std::set<Size> canvases;
      for (const auto& [position, image] : order.batch_of(step)) {
        own.emplace(position, image);
        canvases.insert(canvas_for(image->file.size, recipe.model.size));
      }
      mixed += canvases.size() > 1 ? 1 : 0;
      for (const auto& [position, image] : shuffled.batch_of(step)) wanted.emplace(position, image);
      EXPECT_EQ(Order(images, recipe).batch_of(step)[3].position, order.batch_of(step)[3].position);
    }
    EXPECT_EQ(own, wanted);
    EXPECT_LT(mixed, 5);
  }
}

TEST(PictureCache, GivesTheSamePixelsWithoutTheFiles) {
  Job job = tiny_job(*find_spec("yolov6-n"), 1);
  job.recipe.augmentations = {.flip = true, .scale = true, .rotate = true, .mosaic = true, .mixup = true};
  job.recipe.model.size = {32, 32};
  std::vector<LabelledImage> images = job.training().images;
  const auto model = job.recipe.spec->build(job.recipe.model);
  const auto pixels_with = [&](const ImageSource& source) {
    const auto loader = training_loader(source, *model, 0, {.workers = 2, .loader_bytes = 1 << 24});
    std::string all;
    for (int i = 0; i < 24; ++i) {
      const cv::Mat pixels = loader->next().pixels;
      all.append(pixels.ptr<char>(), pixels.total() * 3);
    }
    return sha256(all);
  };
  const std::string wanted = pixels_with({images, job.recipe});
  const ImageSource ample(images, job.recipe, 1 << 30), small(images, job.recipe, 20'000);
  EXPECT_EQ(pixels_with(small), wanted);
  EXPECT_EQ(pixels_with(ample), wanted);
  for (LabelledImage& image : images) image.file.encoding.checksum = 1;  // so that no file can be read any more
  EXPECT_EQ(pixels_with(ample), wanted);
  EXPECT_NE(pixels_with(small), wanted);
}

}  // namespace
}  // namespace lanner
