#include "lanner/dataset/load.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "lanner/base/random.h"
#include "lanner/base/stand_ins.h"
#include "lanner/dataset/shapes.h"
#include "lanner/dataset/training_data.h"
#include "lanner/imaging/draw.h"
#include "support/scratch_folder.h"
#include "support/thrown.h"

namespace lanner {
namespace {

std::set<uint64_t> hashes(const Split& split) {
  std::set<uint64_t> found;
  for (const LabelledImage& image : split.images) found.insert(image.content_hash);
  return found;
}

TEST(Load, ShapesAreCleanAndTheSameUnderAnyThreadsAndMemory) {
  const support::ScratchFolder scratch;
  ::setenv("LANNER_CACHE", (scratch / "cache").c_str(), 1);
  for (const char* name : {"a", "b"})
    write_shapes_dataset(scratch / name, {.train_images = 30, .val_images = 6, .size = {96, 64}, .seed = 5});
  const Inspection plain = inspect_dataset(scratch / "a", {.threads = 1}, {});
  const Dataset tight = load_dataset(scratch / "b", {.threads = 8, .memory_bytes = 1}, {});
  ::unsetenv("LANNER_CACHE");

  EXPECT_TRUE(plain.diagnostics.empty());
  EXPECT_EQ(tight.classes, (std::vector<Class>{{"circle", 1}, {"square", 2}, {"triangle", 3}}));
  EXPECT_EQ(task_of(tight), Task::masks);
  ASSERT_EQ(hashes(tight.splits.at(0)).size(), 30);
  EXPECT_EQ(hashes(tight.splits.at(0)), hashes(plain.dataset.splits.at(0)));
  EXPECT_EQ(hashes(tight.splits.at(1)), hashes(plain.dataset.splits.at(1)));
}

/// Pairs of identical images, each with one box of class 0.
Dataset pairs_of_images(int pairs) {
  Dataset dataset{.classes = {{"cat", 0}, {"dog", 1}}, .splits = {{.name = "train"}}};
  for (int i = 0; i < 2 * pairs; ++i) {
    dataset.splits[0].images.push_back({.file = {.path = fmt::format("{}.jpg", i)},
                                        .objects = {{.box = {0, 0, 9, 9}}},
                                        .content_hash = scramble(i / 2)});
  }
  return dataset;
}

TEST(Split, FollowsTheSeedAndKeepsCopiesTogether) {
  std::set<std::set<uint64_t>> choices;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Dataset dataset = pairs_of_images(25);
    std::vector<LabelledImage>& images = dataset.splits[0].images;
    images[0].objects[0].class_index = 1;
    images[2].file.path = "x_jpg.rf.1.jpg";
    images[4].file.path = "x_jpg.rf.2.jpg";
    Dataset shuffled = dataset;
    Random(seed, 0, "order").shuffle(shuffled.splits[0].images);
    ensure_validation_split(dataset, seed, {});
    ensure_validation_split(shuffled, seed, {});

    const std::set<uint64_t> val = hashes(*dataset.find_split("val"));
    EXPECT_EQ(val, hashes(*shuffled.find_split("val")));
    EXPECT_EQ(val.size() + hashes(*dataset.find_split("train")).size(), 25);
    EXPECT_TRUE(val.size() == 5 || val.size() == 6);
    EXPECT_FALSE(val.contains(scramble(0))) << "the only dog must stay in train";
    EXPECT_EQ(val.contains(scramble(1)), val.contains(scramble(2)));
    choices.insert(val);
  }
  EXPECT_EQ(choices.size(), 20);
}

TEST(Split, SaysWhatItDidWithATinyDataset) {
  for (const auto& [pairs, code] : {std::pair{1, "validating-on-train"}, {2, "made-validation-split"}}) {
    Dataset dataset = pairs_of_images(pairs);
    dataset.splits[0].name = "val";
    std::vector<std::string> codes;
    ensure_validation_split(dataset, 0, {.diagnostic = [&](const Diagnostic& said) { codes.push_back(said.code); }});
    EXPECT_EQ(codes, (std::vector<std::string>{"no-train-split", code}));
    EXPECT_EQ(dataset.find_split("train")->images.size(), 2);
    EXPECT_EQ(dataset.find_split("val")->images.size(), 2);
  }
}

/// Image i has an object of each class in `classes[i]`.
Dataset images_of(const std::vector<std::vector<int>>& classes) {
  Dataset dataset{.classes = {{"a"}, {"b"}, {"c"}, {"d"}, {"e"}}, .splits = {{.name = "train"}}};
  for (size_t i = 0; i < classes.size(); ++i) {
    LabelledImage image{.file = {.path = fmt::format("{}.jpg", i)}, .content_hash = scramble(i)};
    for (const int own : classes[i]) image.objects.push_back({.class_index = own, .box = {0, 0, 9, 9}});
    dataset.splits[0].images.push_back(image);
  }
  return dataset;
}

std::set<int> classes_in(const Split& split) {
  std::set<int> found;
  for (const LabelledImage& image : split.images) {
    for (const Instance& object : image.objects) found.insert(object.class_index);
  }
  return found;
}

TEST(Split, HasEveryClassThatCanBeHadAndNamesTheRest) {
  // Classes 1, 2 and 3 form a chain, which must be cut in just the right places. Class 4 has one image.
  std::vector<std::vector<int>> classes{{1}, {1, 2}, {2, 3}, {3}, {4}};
  classes.resize(30, {0});
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Dataset dataset = images_of(classes);
    Diagnostics said;
    ensure_validation_split(dataset, seed, {.diagnostic = [&](const Diagnostic& one) { said.push_back(one); }});
    EXPECT_EQ(classes_in(dataset.splits[0]), (std::set{0, 1, 2, 3, 4})) << seed;
    EXPECT_EQ(classes_in(dataset.splits[1]), (std::set{0, 1, 2, 3})) << seed;
    EXPECT_EQ(dataset.splits[1].images.size(), 6);
    EXPECT_TRUE(said.back().code == "class-not-in-val" && said.back().message.ends_with(": e"));
  }
}

TEST(Split, ANewClassJoinsAnEarlierRunsValidation) {
  Dataset dataset = images_of({{0}, {0}, {0}, {1}, {1}});
  ensure_validation_split(dataset, 0, {}, [](const LabelledImage& image) {
    return image.objects[0].class_index == 1 ? Side::either : image.file.path == "0.jpg" ? Side::val : Side::train;
  });
  EXPECT_EQ(classes_in(dataset.splits[1]), (std::set{0, 1}));
  EXPECT_EQ(dataset.splits[1].images.size(), 2);
  EXPECT_EQ(dataset.splits[1].images[0].file.path, "0.jpg");
}

TEST(Split, NoDraftIsSetAsideOrTeachesAValidationImage) {
  Dataset dataset = pairs_of_images(25);
  for (size_t i = 0; i < 50; i += 2) dataset.splits[0].images[i].is_draft = true;
  ensure_validation_split(dataset, 0, {});
  EXPECT_EQ(std::ranges::count(dataset.splits[1].images, false, &LabelledImage::is_draft), 5);
  EXPECT_EQ(dataset.splits[1].images.size(), 5);
  EXPECT_EQ(hashes(dataset.splits[0]).size(), 20);
}

TEST(Load, TheFirstEditionKeepsWhatLaterOnesLeaveOut) {
  const support::ScratchFolder scratch;
  ::setenv("LANNER_CACHE", (scratch / "cache").c_str(), 1);
  const std::string object =
      "<object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>";
  for (const auto& [name, shade] : {std::pair{"train/a", 1}, {"train/leak", 2}, {"train/bare", 3}, {"val/b", 2}}) {
    const fs::path stem = scratch / "data" / name;
    write_picture(stem.string() + ".png", cv::Mat(16, 16, CV_8UC3, cv::Scalar::all(shade)));
    if (shade != 3) write_file(stem.string() + ".xml", fmt::format("<annotation>{0}{0}</annotation>", object));
  }
  const Split first = load_dataset(scratch / "data", {.edition = Edition::first}, {}).splits.at(0);
  const Split latest = load_dataset(scratch / "data", {}, {}).splits.at(0);
  ::unsetenv("LANNER_CACHE");
  EXPECT_EQ(std::pair(first.images.size(), first.images[0].objects.size()), (std::pair<size_t, size_t>(3, 2)));
  EXPECT_EQ(std::pair(latest.images.size(), latest.images[0].objects.size()), (std::pair<size_t, size_t>(1, 1)));
}

TEST(Load, EarlierEditionsKnowNeitherKeypointsNorOrientedBoxes) {
  const support::ScratchFolder scratch;
  const auto objects_in = [&](const char* folder, const char* file, const std::string& text, Edition edition) {
    write_picture(scratch / folder / "a.png", cv::Mat(100, 100, CV_8UC3, cv::Scalar::all(1)));
    write_file(scratch / folder / file, text);
    return load_dataset(scratch / folder, {.labels_only = true, .edition = edition}, {})
        .splits.at(0)
        .images.at(0)
        .objects;
  };
  for (const Edition edition : {Edition::first, Edition::second, Edition::third}) {
    const bool is_new = edition == Edition::third;
    const Instance corners = objects_in("obb", "a.txt", "0 .5 .1 .9 .5 .7 .7 .3 .3", edition).at(0);
    EXPECT_EQ(std::pair(corners.oriented.has_value(), has_mask(corners.mask)), std::pair(is_new, !is_new));

    write_file(scratch / "pose/data.yaml", "train: .\nnames: [cat]\nkpt_shape: [1, 3]");
    EXPECT_EQ(objects_in("pose", "a.txt", "0 .5 .5 .4 .4 .5 .5 2", edition).at(0).pose != nullptr, is_new);

    const std::vector<Instance> drawn = objects_in("cvat", "annotations.xml", R"(<annotations>
      <image name="a.png" width="100" height="100"><box label="cat" xtl="30" ytl="40" xbr="70" ybr="60" rotation="30"/>
      <skeleton label="dog"><points label="nose" points="9,9"/></skeleton></image></annotations>)",
                                                   edition);
    EXPECT_EQ(std::pair(std::ssize(drawn), drawn.at(0).oriented.has_value()), std::pair(is_new ? 2L : 1L, is_new));
    EXPECT_NEAR(drawn[0].box.width(), 20 * std::sqrt(3) + 10, 1e-3);
  }
}

TEST(Load, GivesTheReasonForABadImageInACopyOfTheData) {
  const support::ScratchFolder scratch;
  ::setenv("LANNER_CACHE", (scratch / "cache").c_str(), 1);
  const fs::path copy = fs::canonical(scratch.path()) / "unpacked";
  add_stand_in(copy, "d.tar");
  write_file(copy / "images/a.jpg", "junk");
  fs::create_symlink("nowhere.jpg", copy / "images/b.jpg");
  for (const char* file : {"a.txt", "b.txt"}) write_file(copy / "labels" / file, "0 .5 .5 .2 .2");
  const Diagnostics found = inspect_dataset(copy, {}, {}).diagnostics;
  ::unsetenv("LANNER_CACHE");
  const auto damaged = std::ranges::find(found, "damaged-image", &Diagnostic::code);
  ASSERT_NE(damaged, found.end());
  ASSERT_EQ(damaged->examples.size(), 2);
  EXPECT_EQ(damaged->examples[0].excerpt, "it is not an image");
  EXPECT_EQ(damaged->examples[1].excerpt, "No such file or directory");
}

TEST(Advice, SegmentationNeedsAMask) {
  Dataset dataset = pairs_of_images(2);
  EXPECT_EQ(support::thrown_by([&] { require_labels_for(Task::masks, dataset); }).code, "no-masks");
  dataset.splits[0].images[1].objects[0].mask = Polygons{{0, 0, 9, 0, 0, 9}};
  EXPECT_NO_THROW(require_labels_for(Task::masks, dataset));
  EXPECT_EQ(task_of(dataset), Task::boxes);
}

}  // namespace
}  // namespace lanner
