#include "lanner/metrics/mistakes.h"

#include <gtest/gtest.h>

#include <numeric>

#include "lanner/base/random.h"
#include "lanner/metrics/summary.h"

namespace lanner {
namespace {

CocoBox square_at(double x, double side = 40) { return {x, 0, side, side}; }

TEST(Mistakes, EachKindIsToldApart) {
  const std::vector<TruthObject> truth{{0, 0, square_at(0)},   {0, 0, square_at(100)},          {0, 0, square_at(200)},
                                       {0, 1, square_at(300)}, {0, 0, square_at(400), 0, true}, {1, 0, square_at(0)}};
  const std::vector<ScoredObject> found{{0, 0, square_at(1), 0.9},      {0, 0, square_at(2), 0.8},
                                        {0, 0, square_at(125), 0.8},    {0, 0, square_at(300), 0.8},
                                        {0, 0, square_at(405, 9), 0.8}, {0, 1, square_at(600), 0.8},
                                        {1, 0, square_at(0), 0.7},      {1, 0, square_at(500), 0.1}};
  const Mistakes mistakes = find_mistakes(truth, found);
  EXPECT_EQ(mistakes_json(mistakes),
            Json::parse(R"({"threshold": 0.39999999999999997, "precision": 0.3333333333333333, "recall": 0.4,
      "hit": 2, "missed": 1, "misplaced": 1, "confused": 1, "duplicate": 1, "false_alarm": 1})"));
  ASSERT_EQ(mistakes.worst.size(), 1);
  EXPECT_EQ(mistakes.worst[0].mistakes, 5);
  EXPECT_FALSE(find_mistakes(truth, {}).threshold);
  EXPECT_EQ(find_mistakes(truth, {}).count(Fate::missed), 5);
}

TEST(Mistakes, AgreeWithTheMatrixAndNoThresholdDoesBetter) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed, 0, "mistakes");
    std::vector<TruthObject> truth;
    std::vector<ScoredObject> found;
    const auto pick = [&](int count) { return static_cast<int>(random.uniform() * count); };
    for (int i = 0; i < 30; ++i) {
      truth.push_back({pick(4), pick(2), square_at(pick(400)), 1600});
      for (int n = pick(3); n > 0; --n)
        found.push_back(
            {truth.back().image_index, pick(2), square_at(truth.back().box.x + pick(25)), (1 + pick(9)) / 10.0});
    }
    const Mistakes mistakes = find_mistakes(truth, found);
    int64_t labelled = 0;
    int64_t detected = 0;
    for (const Confusion& cell : mistakes.confusion) {
      labelled += cell.labelled >= 0 ? cell.count : 0;
      detected += cell.detected >= 0 ? cell.count : 0;
    }
    EXPECT_EQ(labelled, 30);
    EXPECT_EQ(mistakes.objects(), 30);
    EXPECT_EQ(detected, mistakes.detections());
    EXPECT_EQ(detected, std::ranges::count_if(
                            found, [&](const auto& one) { return one.score >= mistakes.threshold.value_or(0.5); }));

    const double best = 2.0 * static_cast<double>(mistakes.count(Fate::hit)) / static_cast<double>(detected + 30);
    for (int tenths = 1; tenths < 10; ++tenths) {
      std::erase_if(found, [&](const auto& one) { return one.score < tenths / 10.0; });
      auto level = found;
      std::ranges::stable_sort(level, std::greater(), &ScoredObject::score);
      for (ScoredObject& one : level) one.score = 1;
      const auto hits = static_cast<double>(find_mistakes(truth, level).count(Fate::hit));
      EXPECT_LE(2 * hits / static_cast<double>(level.size() + 30), best + 1e-12);
    }
  }
}

TEST(Curves, AverageToAp50AndSurviveBeingStored) {
  const std::vector<TruthObject> truth{
      {0, 0, square_at(0), 1600}, {0, 0, square_at(100), 1600}, {0, 0, square_at(200), 1600}};
  const std::vector<ScoredObject> found{
      {0, 0, square_at(0), 0.9}, {0, 0, square_at(500), 0.8}, {0, 0, square_at(100), 0.7}};
  const Evaluation evaluation{{{&box_shape(), evaluate_boxes(truth, found, 2)}}, find_mistakes(truth, found)};
  const Evaluation read = evaluation_from(Json::parse(stored_json(evaluation).dump()));
  const std::vector<float>& curve = read.main().classes[0].precisions;
  EXPECT_NEAR(std::accumulate(curve.begin(), curve.end(), 0.0) / 101, evaluation.main().ap50().value_or(0), 1e-6);
  EXPECT_EQ(details_json(read, {"a", "b"}), details_json(evaluation, {"a", "b"}));
}

TEST(Mistakes, APartOfAFoundObjectIsADuplicate) {
  const std::vector<TruthObject> truth{{0, 0, square_at(0)}};
  const auto fate_of = [&](int class_index, CocoBox box) {
    const std::vector<ScoredObject> found{{0, 0, square_at(0), 0.9}, {0, class_index, box, 0.9}};
    return find_mistakes(truth, found).worst.at(0).marks.at(1).fate;
  };
  EXPECT_EQ(fate_of(0, square_at(5, 10)), Fate::duplicate);
  EXPECT_EQ(fate_of(1, square_at(5, 10)), Fate::false_alarm);
  EXPECT_EQ(fate_of(0, square_at(30)), Fate::false_alarm);
}

TEST(Mistakes, ALuckyHitPullsNoThresholdOfProbabilitiesDown) {
  std::vector<TruthObject> truth;
  std::vector<ScoredObject> found;
  for (int image = 0; image < 10; ++image) {
    truth.push_back({image, 0, {0, 0, 10, 10}, 100});
    found.push_back({image, 0, {0, 0, 10, 10}, image > 1 ? 0.9 : 0.04});
  }
  EXPECT_LT(find_mistakes(truth, found, {}, {.class_count = 1}).classes.at(0).threshold, 0.04);
  EXPECT_GT(find_mistakes(truth, found, {}, {.class_count = 1, .has_probabilities = true}).classes.at(0).threshold,
            0.3);
}

}  // namespace
}  // namespace lanner
