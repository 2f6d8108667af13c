#include "lanner/base/score_curve.h"

#include <gtest/gtest.h>

#include <cmath>

#include "lanner/base/random.h"

namespace lanner {
namespace {

TEST(ScoreCurve, FindsEachClassesChanceAndKeepsItsOrder) {
  const std::array truths{ScoreCurve{3, -1}, ScoreCurve{2, 1}};
  Random random(0, 0, "scores");
  ScoreRecord record(3);
  for (int i = 0; i < 20'000; ++i) {
    const double score = random.uniform(0.03, 1);
    record.add(i % 2, score, random.chance(truths.at(i % 2)(score)));
  }
  const std::vector<ScoreCurve> curves = record.fit();
  ASSERT_EQ(curves.size(), 3);
  for (int step = 1; step < 1000; ++step) {
    const double score = step / 1000.0;
    for (size_t i = 0; i < 2; ++i) EXPECT_NEAR(curves[i](score), truths.at(i)(score), 0.03);
    for (const ScoreCurve& curve : curves) {
      EXPECT_LT(static_cast<float>(curve(score)), static_cast<float>(curve(score + 0.001)));
      EXPECT_NEAR(curve.score_for(curve(score)), score, 1e-6);
    }
  }
}

TEST(ScoreCurve, StaysSaneWithNoMistakesOrNoOrder) {
  ScoreRecord perfect(1), backwards(1), empty(1);
  for (int i = 0; i < 50; ++i) {
    perfect.add(0, 0.8, true);
    backwards.add(0, i % 2 == 0 ? 0.3 : 0.9, i % 2 == 0);
    empty.add(0, 0.5, false);
  }
  EXPECT_GT(perfect.fit().at(0)(0.8), 0.95);
  EXPECT_LT(perfect.fit().at(0)(0.05), 0.2);
  EXPECT_GT(backwards.fit().at(0).slope, 0);
  EXPECT_TRUE(empty.fit().empty());
}

}  // namespace
}  // namespace lanner
