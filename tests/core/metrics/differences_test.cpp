#include "lanner/metrics/differences.h"

#include <gtest/gtest.h>

namespace lanner {
namespace {

/// Its AP swings by `noise` from draw to draw.
Contender contender(std::string name, double ap, double fps, double noise = 0) {
  Contender one{std::move(name), ap, {}, fps};
  for (int draw = 0; draw < 40; ++draw) one.resampled.push_back({ap + (draw % 2 == 0 ? noise : -noise)});
  return one;
}

std::string advice_for(const std::vector<Contender>& runs, std::optional<size_t> taken, int64_t images = 50) {
  const Recommendation choice = recommend(runs, "box AP", images);
  EXPECT_EQ(choice.run, taken) << choice.sentence;
  return choice.sentence;
}

TEST(Recommendation, TakesTheMoreAccurateAndSaysWhatThatCosts) {
  EXPECT_EQ(advice_for({contender("a", 0.4, 10), contender("b", 0.6, 11)}, 1),
            "Take b: it beats a by more than noise (box AP 0.600 against 0.400).");
  EXPECT_TRUE(advice_for({contender("a", 0.5, 10), contender("b", 0.6, 10), contender("c", 0.1, 30)}, 1)
                  .ends_with("0.600 against 0.500), though c is 3.0 times as fast."));
}

TEST(Recommendation, TakesTheFasterOnlyOfThoseWithinNoise) {
  EXPECT_EQ(
      advice_for({contender("a", 0.1, 90), contender("b", 0.58, 20, 0.05), contender("c", 0.6, 10)}, 1),
      "Take b: it is 2.0 times as fast as c, and the gap (box AP 0.580 against 0.600) is within noise on 50 images.");
  EXPECT_TRUE(advice_for({contender("a", 0.58, 11, 0.05), contender("b", 0.6, 10)}, 1)
                  .starts_with("Take b, though a may be as good"));
  EXPECT_TRUE(advice_for({contender("a", 0.58, 5, 0.05), contender("b", 0.6, 10)}, 1)
                  .starts_with("Take b: it is 2.0 times as fast as a, though the gap"));
}

TEST(Recommendation, ClaimsNothingThatTheImagesCannotShow) {
  EXPECT_TRUE(advice_for({contender("a", 0, 10), contender("b", 0, 90)}, {}).starts_with("Take none"));
  advice_for({{"a", {}, {}, 10}, {"b", {}, {}, 90}}, {});
  EXPECT_TRUE(advice_for({contender("a", 0.4, 10), contender("b", 0.6, 10)}, 1, 1).starts_with("Take b, though"));
  EXPECT_TRUE(advice_for({contender("a", 0.2, 90), contender("b", 0.6, 10, 0.6)}, 1, 2)
                  .ends_with("is within noise on 2 images, and a is 9.0 times as fast."));
}

TEST(DifferingImages, CountOtherObjectsEvenWhereTheMistakesAreAsMany) {
  const CocoBox left{0, 0, 40, 40}, right{100, 0, 40, 40}, stray{300, 0, 40, 40};
  const std::vector<TruthObject> truth{{0, 0, left}, {1, 0, left}, {2, 0, left}, {2, 0, right}};
  const auto judged = [&](const std::vector<ScoredObject>& found) {
    return find_mistakes(truth, found, {}, {.image_count = 3, .given = Thresholds()});
  };
  const std::vector runs{judged({{0, 0, left, 1}, {1, 0, left, 1}, {2, 0, left, 1}}),
                         judged({{0, 0, left, 1}, {1, 0, left, 1}, {1, 0, stray, 1}, {2, 0, right, 1}})};
  std::vector<std::pair<int, int64_t>> sizes;
  for (const ImageDifference& one : differing_images(runs, 9)) sizes.emplace_back(one.by_run[1]->image_index, one.size);
  EXPECT_EQ(sizes, (decltype(sizes){{2, 2}, {1, 1}}));
  EXPECT_EQ(differing_images(runs, 1).size(), 1);
}

}  // namespace
}  // namespace lanner
