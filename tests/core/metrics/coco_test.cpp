#include "lanner/metrics/coco.h"

#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/dataset/dataset.h"

namespace lanner {
namespace {

TEST(CocoMetrics, AFalseAlarmBetweenTwoHitsCostsPrecisionAtHighRecall) {
  const std::vector<TruthObject> truth = {{0, 0, {0, 0, 10, 10}, 100}, {1, 0, {0, 0, 10, 10}, 100}};
  const std::vector<ScoredObject> found = {
      {0, 0, {0, 0, 10, 10}, 0.9}, {0, 0, {50, 50, 10, 10}, 0.8}, {1, 0, {0, 0, 10, 10}, 0.7}};
  const Metrics metrics = evaluate_boxes(truth, found, 2);
  EXPECT_NEAR(metrics.ap().value(), (51 + 50 * 2.0 / 3) / 101, 1e-12);
  EXPECT_EQ(metrics.classes[0].objects, 2);
  EXPECT_EQ(metrics.classes[1].ap, std::nullopt);
  EXPECT_EQ(metrics.highest_score, 0.9);
}

TEST(CocoMetrics, TheOverlapIsTheCallersToDefine) {
  const std::vector<TruthObject> truth = {{.area = 100}};
  const std::vector<ScoredObject> found = {{.score = 1}};
  const Metrics metrics = evaluate_overlaps(
      truth, found, 1, {.area = [](size_t) { return 100.0; }, .iou = [](size_t, size_t) { return 0.72; }});
  EXPECT_NEAR(metrics.ap().value(), 0.5, 1e-12);
}

TEST(CocoMetrics, ASplitsOwnObjectsScoreOneInAnyOrder) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed, 0, "objects");
    const auto coordinate = [&](double low) { return static_cast<float>(random.uniform(low, low + 100)); };
    Split split{.images = std::vector<LabelledImage>(5)};
    for (int i = 0; i < 40; ++i) {
      const Box box{coordinate(0), coordinate(0), coordinate(101), coordinate(101)};
      split.images[random.below(4)].objects.push_back({static_cast<int>(random.below(3)), box, box.area()});
    }
    const std::vector<TruthObject> truth = truth_of(split);
    std::vector<ScoredObject> found;
    for (const TruthObject& object : truth)
      found.push_back({object.image_index, object.class_index, object.box, random.uniform()});
    random.shuffle(found);
    const Metrics metrics = evaluate_boxes(truth, found, 3);
    EXPECT_EQ(metrics.objects, 40);
    EXPECT_NEAR(metrics.ap().value(), 1, 1e-12);
  }
}

}  // namespace
}  // namespace lanner
