#include "lanner/metrics/suspects.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"

namespace lanner {
namespace {

/// Right labels, half of them small, and what a fair model finds. It is unsure of the small ones, and sees things.
struct Audited {
  std::vector<LabelledImage> images{200};
  std::vector<std::vector<Instance>> found{200};

  Audited() {
    Random random(0, 0, "suspects");
    const auto draw = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
    for (size_t image = 0; image < images.size(); ++image) {
      images[image].file.size = {640, 480};
      for (int i = 0; i < 4; ++i) {
        const bool is_small = i >= 2;
        const float side = is_small ? draw(8, 16) : draw(50, 90);
        const float x = 150.0F * static_cast<float>(i);
        const float slip = side * draw(0, 0.15);
        images[image].objects.push_back({i % 2, {x, 0, x + side, side}});
        if (!is_small || random.chance(0.9)) {
          found[image].push_back({.class_index = i % 2,
                                  .box = {x + slip, 0, x + slip + side, side},
                                  .score = is_small ? draw(0.05, 0.6) : draw(0.6, 0.95)});
        }
        found[image].push_back({.class_index = i % 2, .box = {x, 200, x + side, 200 + side}, .score = draw(0.02, 0.3)});
      }
      std::ranges::stable_sort(found[image], std::greater(), &Instance::score);
    }
  }
};

TEST(Suspects, RightLabelsGiveFew) {
  const Audited clean;
  EXPECT_LE(find_suspects(clean.images, clean.found, 2).size(), 8);
}

TEST(Suspects, EachKindOfFaultIsListed) {
  using enum Suspect::Kind;
  Audited data;
  data.images[0].objects.erase(data.images[0].objects.begin());
  data.images[1].objects[0].class_index = 1;
  Box& moved = data.images[2].objects[0].box;
  moved = {moved.x1, 0.45F * moved.y2, moved.x2, 1.45F * moved.y2};
  // Many small objects go unseen, but no large one does.
  data.images[3].objects.push_back({0, {0, 380, 70, 450}});
  const std::vector<Suspect> suspects = find_suspects(data.images, data.found, 2);
  for (size_t image = 0; const Suspect::Kind kind : {missing, wrong_class, misplaced, spurious}) {
    const auto own = std::ranges::find(suspects, &data.images[image++], &Suspect::image);
    ASSERT_NE(own, suspects.end()) << image;
    EXPECT_EQ(own->kind, kind);
  }
}

TEST(Suspects, ALabelThatTheModelDoesNotSeeIsDoubtedForItsLooks) {
  Audited data;
  data.found[0].clear();
  std::vector rivals(data.images.size(), std::vector<RivalClass>(4));
  // The model is sure of the second one's own class.
  rivals[0][2] = rivals[1][0] = {.class_index = 1, .likelihood_ratio = 40};
  std::vector<Suspect> suspects = find_suspects(data.images, data.found, 2, rivals);
  std::erase_if(suspects, [](const Suspect& one) { return one.kind != Suspect::Kind::wrong_class; });
  ASSERT_EQ(suspects.size(), 1);
  EXPECT_EQ(suspects[0].image, data.images.data());
  EXPECT_EQ(std::pair(suspects[0].box.x1, suspects[0].suggested_class), std::pair(300.0F, 1));
}

}  // namespace
}  // namespace lanner
