// Views, their crops, and the cache of their features.

#include <opencv2/core.hpp>

#include "jobs.h"
#include "lanner/train/cross_validation.h"
#include "lanner/train/learner.h"
#include "lanner/train/view_features.h"
#include "simulated_device.h"

namespace lanner {
namespace {

Job job_with_views(int views, int64_t steps = 2) {
  Job job = tiny_job(*find_spec("quick-seg"), steps, OptimizerKind::muon);
  job.recipe.views = views;
  job.recipe.model.norm_group = 2;
  return job;
}

std::string digest_name(char letter) { return std::string(32, 'e') + "/" + std::string(32, letter); }

/// 64x32 pixels, with 8 channels.
Encoded random_view() {
  Encoded view{cv::Mat(32, 64, CV_8UC3), cv::Mat(2, 4 * 8, CV_16U)};
  cv::RNG random(1);
  random.fill(view.pixels, cv::RNG::UNIFORM, 0, 256);
  random.fill(view.features, cv::RNG::UNIFORM, 0, 65536);
  return view;
}

TEST(FeatureCache, GivesAnyPartAndNoticesAnyDamage) {
  const fs::path folder = scratch_folder();
  FeatureCache cache(folder, 1 << 20);
  const Encoded view = random_view();
  const std::string name = digest_name('a');
  ASSERT_FALSE(cache.write(name, view));
  const Encoded part = cache.read(name, {64, 32}, 8, {16, 16, 32, 16}).value();
  EXPECT_EQ(cv::norm(part.pixels, view.pixels({16, 16, 32, 16})), 0);
  EXPECT_EQ(cv::norm(part.features, view.features({8, 1, 16, 1})), 0);
  EXPECT_TRUE(cache.is_sound(name, {64, 32}, 8));
  EXPECT_FALSE(cache.is_sound(name, {32, 64}, 8));

  const fs::path file = folder / (name + ".features");
  const std::string sound = read_file(file);
  for (size_t place = 0; place < sound.size(); place += place < 40 || place + 150 > sound.size() ? 3 : 149) {
    std::string flipped = sound;
    flipped[place] ^= 1;
    for (const std::string& damaged : {flipped, sound.substr(0, place)}) {
      write_file(file, damaged);
      ASSERT_FALSE(cache.is_sound(name, {64, 32}, 8)) << place;
    }
  }
}

TEST(FeatureCache, NoticesDamageAfterItsCheck) {
  const fs::path folder = scratch_folder();
  FeatureCache cache(folder, 1 << 20);
  const std::string name = digest_name('a');
  ASSERT_FALSE(cache.write(name, random_view()));
  const fs::path file = folder / (name + ".features");
  fs::last_write_time(file, fs::file_time_type::clock::now());
  ASSERT_TRUE(cache.read(name, {64, 32}, 8, {0, 0, 16, 16}));
  std::string bytes = read_file(file);
  bytes[40] ^= 1;
  write_file(file, bytes);
  EXPECT_FALSE(cache.read(name, {64, 32}, 8, {0, 0, 16, 16}));
}

TEST(FeatureCache, MakesRoomByRemovingOnlyItsOwnOldestFiles) {
  const fs::path folder = scratch_folder();
  const fs::path stranger = folder / std::string(32, 'e') / "notes.features";
  write_file(stranger, "mine");
  const Encoded view = random_view();
  FeatureCache cache(folder, 3 * (encoded_bytes({64, 32}, 8) + 100));
  for (const char letter : {'a', 'b', 'c'}) {
    ASSERT_FALSE(cache.write(digest_name(letter), view));
    fs::last_write_time(folder / (digest_name(letter) + ".features"),
                        fs::file_time_type::clock::now() - std::chrono::hours('z' - letter));
  }
  ASSERT_TRUE(cache.is_sound(digest_name('a'), {64, 32}, 8));
  ASSERT_FALSE(cache.write(digest_name('d'), view));
  EXPECT_FALSE(cache.has(digest_name('b')));
  for (const char letter : {'a', 'c', 'd'}) cache.keep(digest_name(letter));
  EXPECT_NE(cache.write(digest_name('f'), view).value_or("").find("limit"), std::string::npos);
  for (const char letter : {'a', 'c', 'd'}) EXPECT_TRUE(cache.has(digest_name(letter)));
  EXPECT_TRUE(fs::exists(stranger));
}

TEST(Views, FollowTheImagesAloneAndAllDiffer) {
  const auto keys_of = [](const std::vector<LabelledImage>& images, uint64_t seed) {
    Job job = job_with_views(4);
    job.recipe.seed = seed;
    const Views views(images, job.recipe);
    std::set<std::string> keys;
    for (int64_t index = 0; index < views.count(); ++index) keys.insert(view_key(views.view(index), {}));
    return keys;
  };
  std::vector<LabelledImage> images = tiny_dataset().splits[0].images;
  const auto all = keys_of(images, 0);
  EXPECT_EQ(all.size(), 4 * images.size());
  images.erase(images.begin());
  for (LabelledImage& image : images) image.objects.clear();
  EXPECT_TRUE(std::ranges::includes(all, keys_of(images, 1)));
  images[0].file.orientation = 3;
  EXPECT_FALSE(std::ranges::includes(all, keys_of(images, 1)));
}

TEST(Views, ACropsPixelsFeaturesAndLabelsShowTheSamePlace) {
  Job job = job_with_views(3);
  Dataset dataset = tiny_dataset();
  dataset.splits[0].images.resize(2);
  job.dataset = &dataset;
  job.recipe.model.size = {416, 416};
  job.recipe.augmentations.color = false;
  const Learner learner(job.recipe, at::kCPU, Kernels::tuned);
  load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
  Views views(job.training().images, job.recipe);
  ViewFeatures features(job, views, learner.model(), {});
  views.use_first(5);
  for (int64_t index = 0; index < 5; ++index)
    ASSERT_TRUE(features.store(features.look(views.view(index), ViewUse::training)));
  std::set<int64_t> seen;
  for (uint64_t position = 0; position < 60; ++position) {
    const Composition crop = views.crop(position);
    const auto& [index, window, mirrored] = crop.crop.value();
    seen.insert(index);
    const Sample sample = features.crop_sample(crop);
    const ImageFile* reading = nullptr;
    // The labels go through the same placement as this picture.
    EXPECT_LT(cv::norm(sample.pixels, paint(crop, {}, reading), cv::NORM_L1) / (3.0 * window.area()), 0.5) << position;
    const cv::Mat whole = features.whole_sample(views.view(index), ViewUse::training).features;
    const int column = mirrored ? window.width / 16 - 2 : 1;
    EXPECT_EQ(cv::norm(sample.features({column * 1152, 2, 1152, 1}),
                       whole({(window.x / 16 + 1) * 1152, window.y / 16 + 2, 1152, 1})),
              0)
        << position;
  }
  EXPECT_EQ(seen, (std::set<int64_t>{0, 1, 2, 3, 4}));
}

TEST(Views, APastedObjectBringsItsPixelsFeaturesAndMaskToAFreePlace) {
  Job job = job_with_views(2);
  Dataset dataset = tiny_dataset();
  dataset.splits[0].images.resize(2);
  for (LabelledImage& image : dataset.splits[0].images) {
    image.objects = {{.box = {8, 8, 16, 14}, .mask = Polygons{{8, 8, 16, 8, 8, 14}}}};
  }
  job.dataset = &dataset;
  job.recipe.model.size = {288, 288};
  job.recipe.augmentations = {.flip = true, .scale = true, .paste = true};
  const Learner learner(job.recipe, at::kCPU, Kernels::tuned);
  load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
  Views views(job.training().images, job.recipe);
  ViewFeatures features(job, views, learner.model(), {});
  for (int64_t index = 0; index < views.count(); ++index)
    ASSERT_TRUE(features.store(features.look(views.view(index), ViewUse::training)));
  size_t pasted = 0;
  for (uint64_t position = 0; position < 40; ++position) {
    const Composition crop = views.crop(position);
    const Sample sample = features.crop_sample(crop);
    const ImageFile* reading = nullptr;
    EXPECT_LT(cv::norm(sample.pixels, paint(crop, {}, reading), cv::NORM_L1) / (3.0 * crop.crop->pixels.area()), 0.5);
    const std::vector<Instance> objects = scene_of(crop).objects;
    for (const auto& [part, place] : crop.patches) {
      const cv::Rect tokens(place.x / 16 * 1152, place.y / 16, place.width / 16 * 1152, place.height / 16);
      EXPECT_EQ(cv::norm(sample.features(tokens), features.crop_sample(part).features), 0) << position;
      const cv::Rect2f area = place;
      const auto touches = [&](const Instance& one) {
        return intersection_area(one.box, {area.x, area.y, area.br().x, area.br().y}) > 0;
      };
      const std::vector<Instance> own = scene_of(part).objects;
      ASSERT_EQ(std::ranges::count_if(objects, touches), std::ssize(own)) << position;
      if (own.empty()) continue;
      const Instance& moved = *std::ranges::find_if(objects, touches);
      const Affine shift{1, 1, area.x, area.y};
      EXPECT_LT(greatest_gap(moved.box, shift * own[0].box), 1e-3);
      EXPECT_LT(greatest_gap(rle_bounds(*moved.rle()), shift * rle_bounds(*own[0].rle())), 1e-3);
      ++pasted;
    }
  }
  EXPECT_GT(pasted, 20);
}

TEST(Views, SomeCropsHoldEachLongObjectWhole) {
  const auto whole_in_crops = [](Box box, std::optional<Crops> crops) {
    Recipe recipe = job_with_views(1).recipe;
    recipe.model.size = {640, 640};
    recipe.crops = crops;
    const std::vector<LabelledImage> images{
        {.file = {.size = {640, 640}}, .objects = {{.box = {20, 20, 60, 60}}, {.box = box}}}};
    const Views views(images, recipe);
    int whole = 0;
    for (uint64_t position = 0; position < 400; ++position) {
      const Composition crop = views.crop(position);
      EXPECT_EQ(crop.crop->pixels.size(), views.crop(position - position % recipe.batch).crop->pixels.size());
      for (const Instance& object : scene_of(crop).objects) whole += object.box.area() == box.area() ? 1 : 0;
    }
    return whole;
  };
  for (const Box box : {Box{10, 300, 610, 320}, Box{300, 90, 310, 600}, Box{70, 70, 600, 620}}) {
    EXPECT_GT(whole_in_crops(box, std::nullopt), 60);
    EXPECT_EQ(whole_in_crops(box, Crops::square), 0);
  }
  EXPECT_EQ(whole_in_crops({200, 200, 300, 280}, std::nullopt), whole_in_crops({200, 200, 300, 280}, Crops::square));
}

TEST(Views, ASecondDeviceTrainsOnThemAsTheHostDoes) {
  Job job = job_with_views(2, 1);
  job.recipe.model.crossing = true;
  job.recipe.optimizer = OptimizerKind::sgd;
  job.recipe.model.trained_blocks = 1;
  const Finished on_host = finish(job);
  job.resources.device = "sim";
  const Finished finished = finish(job);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_LT(update_error(job, finished, on_host), 0.02);
}

TEST(CrossValidation, GetsPastALackOfMemoryAsARunDoes) {
  Job job = job_with_views(1);
  job.recipe.length = {.seconds = 1e-3};  // so that it is refused once it has timed a few steps
  job.recipe.batch = 2;
  job.resources.device = "sim";
  job.controls.eval_every = Interval();
  std::vector<int> folds(job.training().images.size());
  for (size_t i = 0; i < folds.size(); ++i) folds[i] = static_cast<int>(i % 3);
  std::vector<std::string> codes;
  Observer observer{.diagnostic = [&](const Diagnostic& one) { codes.push_back(one.code); }};
  observer.progress = [](const Progress& progress) {
    if (progress.task != "planning" || progress.fraction < 1) return;
    simulated::before_launch = [is_first = true](const std::string& name, const std::vector<Tensor>&) mutable {
      if (name == "convolution_backward" && std::exchange(is_first, false)) simulated::allocations_before_failure = 0;
    };
  };
  EXPECT_THROW(cross_validate(job, folds, {}, observer, [](const LeastTime& least) { throw LeastTime(least); }),
               LeastTime);
  simulated::before_launch = nullptr;
  EXPECT_EQ(codes, std::vector<std::string>{"memory-recovered"});
}

TEST(TrainedBlocks, LeaveTheModelsFunctionAsItIs) {
  const auto scores_with = [](int trained_blocks) {
    Job job = job_with_views(1);
    job.recipe.model.trained_blocks = trained_blocks;
    const Learner learner(job.recipe, at::kCPU, Kernels::tuned);
    load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
    for (const Parameter& parameter : learner.parameters().all()) {
      if (parameter.per_class) parameter.value.detach().mul_(parameter.mean < 0 ? 0 : 100);
    }
    const cv::Mat pixels = random_view().pixels;
    const Sample sample{.placement = {{64, 32}, {64, 32}}, .pixels = pixels};
    return learner.model().detect(upload_images({&sample, 1}, at::kCPU), {}).scores.narrow(1, 0, 3).logit();
  };
  const Tensor frozen = scores_with(0);
  for (const int blocks : {1, 3}) EXPECT_LT(relative_error(scores_with(blocks), frozen), 2e-3) << blocks;
}

}  // namespace
}  // namespace lanner
