#include "lanner/train/label_classifier.h"

#include <gtest/gtest.h>
#include <opencv2/core.hpp>

namespace lanner {
namespace {

constexpr int channels = 32;
constexpr int rare_class = 3;

/// Pictures of 8x8 noisy tokens. Each has an object of three classes, whose own channel is raised by `contrast`.
struct Pictures {
  std::vector<LabelledImage> images;
  std::vector<Sample> views;

  explicit Pictures(float contrast) {
    cv::RNG random(1);
    for (uint64_t index = 0; index < 90; ++index) {
      cv::Mat tokens(8, 8 * channels, CV_32F);
      random.fill(tokens, cv::RNG::NORMAL, 0, 1);
      LabelledImage& image = images.emplace_back(LabelledImage{.file = {.size = {256, 256}}});
      image.content_hash = index;
      for (int kind = 0; kind < 3; ++kind) {
        const float left = 96.0F * static_cast<float>(kind);
        image.objects.push_back({kind, {left, 0, left + 64, 64}});
        for (int cell = 0; cell < 4; ++cell)
          tokens.at<float>(cell / 2, (3 * kind + cell % 2) * channels + kind) += contrast;
      }
      Sample& view = views.emplace_back(Sample{.placement = {{128, 128}, {128, 128}, {0.5, 0.5}}});
      tokens.convertTo(view.features, CV_16F);
    }
  }

  /// The image, the label and the rival class, of each label whose rival is at least twice as likely.
  std::vector<std::array<int, 3>> doubts() const {
    LabelClassifier classifier(rare_class + 1, 3);
    for (int i = 0; i < std::ssize(images); ++i) classifier.learn(images[i], views[i], i % 3);
    for (int i = 0; i < std::ssize(images); ++i) classifier.judge(images[i], views[i], i % 3);
    std::vector<std::array<int, 3>> found;
    for (int image = 0; const std::vector<RivalClass>& rivals : classifier.rivals()) {
      EXPECT_EQ(rivals.size(), images[image].objects.size());
      for (int label = 0; label < std::ssize(rivals); ++label) {
        if (rivals[label].likelihood_ratio > 2) found.push_back({image, label, rivals[label].class_index});
      }
      ++image;
    }
    return found;
  }
};

TEST(LabelClassifier, DoubtsWrongClassesAndNothingElse) {
  Pictures data(6);
  data.images[4].objects[0].class_index = 2;
  data.images[50].objects[2].class_index = 1;
  data.images[7].objects.push_back({1, {0, 160, 64, 224}});  // of nothing, and so of no other class
  data.images[8].objects[0] = {.class_index = 1, .box = {0, 0, 64, 64}, .crowd = true};
  data.images[9].objects.clear();
  EXPECT_EQ(data.doubts(), (std::vector<std::array<int, 3>>{{4, 0, 0}, {50, 2, 2}}));
}

TEST(LabelClassifier, HasNoSayOnClassesThatItCannotTellApart) {
  EXPECT_TRUE(Pictures(0).doubts().empty());
  Pictures data(6);
  for (const int image : {0, 1, 2}) data.images[image].objects[image].class_index = rare_class;
  EXPECT_TRUE(data.doubts().empty());
}

}  // namespace
}  // namespace lanner
