#include <gtest/gtest.h>

#include "lanner/models/families/rcnn/targets.h"
#include "lanner/train/loader.h"

namespace lanner::rcnn {
namespace {

Scene random_scene(int objects, uint64_t position) {
  Scene scene{.canvas = {160, 96}, .position = position};
  Random random = scene.random("scene");
  for (int i = 0; i < objects; ++i) {
    const auto draw = [&](int most) { return static_cast<float>(random.below(most)); };
    const float x = draw(150);
    const float y = draw(90);
    scene.objects.push_back({i, clip(Box{x, y, x + 1 + draw(90), y + 1 + draw(70)}, scene.canvas)});
  }
  return scene;
}

TEST(Sampling, WindowedMatchingEqualsTheFullTable) {
  for (const Options& options :
       {Options(), Options{.first_level = 3, .anchor_sizes = {{20, 36}, {56, 88}, {128, 192}, {280, 400}}}}) {
    for (const int objects : {0, 1, 5, 60}) {
      const Scene scene = random_scene(objects, objects);
      const auto grids = anchor_grids(options, scene.canvas);
      std::vector<Box> anchors;
      for (const AnchorGrid& grid : grids) {
        for (int64_t i = 0; i < grid.count(); ++i) anchors.push_back(grid.anchor(i));
      }
      std::vector<float> best(objects);
      for (int i = 0; i < objects; ++i) {
        for (const Box& anchor : anchors) best[i] = std::max(best[i], iou(scene.objects[i].box, anchor));
      }
      std::map<int64_t, int> expected, actual;
      for (int64_t id = 0; id < std::ssize(anchors); ++id) {
        float overlap = 0;
        int label = 0;
        bool is_best = false;
        for (int i = 0; i < objects; ++i) {
          const float one = iou(scene.objects[i].box, anchors[id]);
          is_best = is_best || one == best[i];
          if (one > overlap) std::tie(overlap, label) = std::pair(one, 1 + i);
        }
        if (overlap < 0.3F) expected[id] = 0;
        if (overlap >= 0.7F || is_best) expected[id] = label;
      }
      for (const Example& example : sample_anchors(grids, scene, {1 << 20, 1 << 20}))
        actual[example.id] = example.label;
      EXPECT_EQ(actual, expected);
    }
  }
}

TEST(Sampling, QuotasAreFilledAndCrowdsAreNoBackground) {
  Scene scene = random_scene(60, 0);
  scene.crowds = {{0, 0, 80, 96}};
  const auto examples = sample_anchors(anchor_grids({}, scene.canvas), scene, {64, 16});
  EXPECT_EQ(examples.size(), 64U);
  EXPECT_EQ(std::ranges::count(examples, 0, &Example::label), 48);
  for (const Example& example : examples) {
    EXPECT_TRUE(example.label > 0 || intersection_area(example.box, scene.crowds[0]) <= example.box.area() / 2);
  }
  const Scene empty{.canvas = scene.canvas, .crowds = scene.crowds};
  const auto rois = sample_rois({{1, {10, 10, 30, 30}}, {2, {100, 10, 130, 30}}}, empty, {8, 2});
  ASSERT_EQ(rois.size(), 1U);
  EXPECT_EQ(rois[0].id, 2);
}

TEST(Sampling, ObjectsThatAZoomCutsOffAreIgnoredOrDropped) {
  const LabelledImage image{
      .objects = {{0, {10, 10, 30, 30}}, {1, {60, 10, 100, 30}}, {2, {63.9F, 0, 90, 9}}, {3, {70, 0, 90, 9}}}};
  const Scene scene = scene_of(image, {{64, 64}, {64, 64}, {}}, 0, 0);
  ASSERT_EQ(scene.objects.size(), 1);
  EXPECT_EQ(scene.objects[0].class_index, 0);
  EXPECT_EQ(scene.crowds, (std::vector{Box{60, 10, 64, 30}}));
}

}  // namespace
}  // namespace lanner::rcnn
