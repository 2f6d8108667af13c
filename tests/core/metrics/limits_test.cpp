#include <gtest/gtest.h>

#include "lanner/base/random.h"
#include "lanner/report/parts.h"

namespace lanner {
namespace {

using Codes = std::vector<std::string>;
using Rows = std::vector<ScoredObject>;
/// Changes an object, and its detections, which are at first one that is right.
using Plant = std::function<void(TruthObject&, Rows&)>;

/// 200 objects of each of two classes. A cause is planted in every fourth of the second class.
struct Planted {
  Plant plant = [](TruthObject&, Rows&) {};
  std::vector<int64_t> training_objects{5000, 5000};
  double side = 40;
  double other_mistakes = 0;  ///< the share of the rest that has a mistake of any kind
  uint64_t seed = 0;
  std::optional<Thresholds> given;

  Evaluation evaluation() const;
  std::vector<report::Limit> limits(report::Log log = {}) const {
    return report::limits_of(evaluation_from(stored_json(evaluation())), {{"a", "b"}, training_objects, "640", log});
  }
};

void miss(TruthObject& /*object*/, Rows& rows) { rows.clear(); }
void misplace(TruthObject& object, Rows& rows) { rows[0].box.x += 0.6 * object.box.width; }
void loosen(TruthObject& object, Rows& rows) { rows[0].box.x += 0.25 * object.box.width; }
void confuse(TruthObject& object, Rows& rows) { rows[0].class_index = 1 - object.class_index; }
void repeat(TruthObject& object, Rows& rows) { rows.emplace_back(rows[0]).box.x += 0.25 * object.box.width; }
void add_a_part(TruthObject& /*object*/, Rows& rows) { rows.emplace_back(rows[0]).box.width /= 8; }
void add_a_class(TruthObject& object, Rows& rows) { rows.emplace_back(rows[0]).class_index = 1 - object.class_index; }
void imagine(TruthObject& /*object*/, Rows& rows) { rows.emplace_back(rows[0]).box.y += 500; }
void shrink(TruthObject& object, Rows& rows) {
  object.box.width = 6;
  rows.clear();
}

Evaluation Planted::evaluation() const {
  constexpr std::array others{miss, misplace, loosen, confuse, repeat, imagine};
  Random random(seed, 0, "limits");
  std::vector<TruthObject> truth;
  Rows found;
  for (int i = 0; i < 400; ++i) {
    TruthObject& object = truth.emplace_back(i / 10, i % 2, CocoBox{100.0 * (i % 10), 0, side, side}, side * side);
    Rows rows{{object.image_index, object.class_index, object.box, 0.9}};
    if (i % 8 == 1) {
      plant(object, rows);
    } else if (random.chance(other_mistakes)) {
      others.at(random.below(others.size()))(object, rows);
    }
    found.insert(found.end(), rows.begin(), rows.end());
  }
  return {{{&box_shape(), evaluate_boxes(truth, found, 2)}},
          find_mistakes(truth, found, std::vector(40, 1.0), {.class_count = 2, .given = given})};
}

Codes codes_of(const std::vector<report::Limit>& limits) {
  Codes codes;
  for (const report::Limit& limit : limits) codes.push_back(limit.code);
  return codes;
}

testing::AssertionResult says(const Planted& planted, std::string_view words) {
  const std::string advice = planted.limits()[0].advice;
  return testing::AssertionResult(advice.find(words) != std::string::npos) << advice;
}

TEST(Limits, APlantedCauseIsTheOnlyOneAndAmongOtherMistakesTheFirst) {
  const std::vector<std::tuple<std::string, Planted, std::string>> cases{
      {"missed", {miss}, "misses 50 of 400 objects"},
      {"misplaced", {misplace}, "For 50 of 400 objects,"},
      {"loose", {loosen}, "For 50 of 400 objects found"},
      {"confused", {confuse}, R"("b" taken for "a" (50 times))"},
      {"duplicates", {repeat}, "50 detections lie on an object"},
      {"duplicates", {add_a_part}, "none for its parts"},
      {"duplicates", {add_a_class}, "50 of them with a second class"},
      {"false-alarms", {imagine}, "50 detections match no label"},
      {"too-small",
       {shrink},
       "50 objects have a side under 16 pixels, and the model finds 0 of them. Train with 3 times"},
      {"too-little-data", {miss, {5000, 20}}, "150 of 200 objects"},
      {"too-little-data", {confuse, {5000, 20}}, "Label more of b (20)"}};
  for (auto [code, planted, words] : cases) {
    EXPECT_EQ(codes_of(planted.limits()), Codes{code});
    EXPECT_TRUE(says(planted, words));
    for (planted.other_mistakes = 0.06; planted.seed < 3; ++planted.seed) EXPECT_EQ(planted.limits()[0].code, code);
  }
  EXPECT_EQ(codes_of(Planted().limits()), Codes{"none"});
}

TEST(Limits, SizeAndScarcityGetOnlyWhatTheyExplain) {
  const auto first = [](const Planted& planted) { return planted.limits()[0].code; };
  // All objects are small, or all classes scarce, or both.
  EXPECT_EQ(first({.plant = confuse, .side = 10}), "confused");
  EXPECT_EQ(first({confuse, {20, 20}}), "confused");
  EXPECT_EQ(first({shrink, {20, 20}, 40, 0.06}), "too-small");
  EXPECT_EQ(first({miss, {5000, 20}, 10, 0.06}), "too-little-data");
  EXPECT_EQ(first({miss, {20, 20}}), "too-little-data");
  EXPECT_EQ(first({confuse, {105, 87}}), "confused");
  // The scarce class does no worse than the other.
  EXPECT_EQ(first({miss, {20, 5000}, 40, 0.06}), "missed");
}

TEST(Limits, ARareClassCountsAsItDoesInAp) {
  std::vector<TruthObject> truth;
  Rows found;
  for (int image = 0; image < 400; ++image) {
    truth.push_back({image, image < 4 ? 1 : 0, {0, 0, 40, 40}, 1600});
    if (image >= 4) found.push_back({image, 0, truth.back().box, 0.9});
  }
  const Evaluation evaluation{{{&box_shape(), evaluate_boxes(truth, found, 2)}}, find_mistakes(truth, found)};
  EXPECT_EQ(codes_of(report::limits_of(evaluation, {{"a", "b"}, {5000, 20}})), Codes{"too-little-data"});
  EXPECT_NE(report::limits_of(evaluation, {{"a", "b"}})[0].advice.find("AP50 is only 0.500"), std::string::npos);
}

TEST(Limits, AnOptionIsAdvisedOnlyWhereItHelps) {
  EXPECT_TRUE(says({repeat}, "--iou 0.5 drops 50 wrong detections and 0 right ones"));
  EXPECT_FALSE(says({add_a_part}, "--iou"));
  EXPECT_FALSE(says({add_a_class}, "--iou"));

  const Plant faint = [](TruthObject&, Rows& rows) { rows[0].score = 0.3; };
  EXPECT_TRUE(says({.plant = faint, .given = Thresholds{0.5}}, "--threshold 0.15 finds 50 more, and adds 0 wrong"));
  EXPECT_FALSE(says({miss}, "--threshold"));

  const Plant faint_alarm = [](TruthObject& object, Rows& rows) {
    imagine(object, rows);
    rows[1].score = 0.3;
  };
  EXPECT_TRUE(says({.plant = faint_alarm, .given = Thresholds{0.1}}, "--threshold 0.6 drops 50 wrong detections"));
  EXPECT_FALSE(says({imagine}, "--threshold"));
}

TEST(Limits, GoodBoxesDoNotHidePoorMasks) {
  Evaluation evaluation = Planted().evaluation();
  evaluation.by_shape[&shape_of(Task::masks)] = evaluation.boxes();
  EXPECT_EQ(codes_of(report::limits_of(evaluation, {{"a", "b"}})), Codes{"none"});
  evaluation.by_shape[&shape_of(Task::masks)] = Planted{misplace}.evaluation().boxes();
  EXPECT_EQ(codes_of(report::limits_of(evaluation, {{"a", "b"}})), Codes{"poor-masks"});
}

TEST(Limits, ARunIsTooShortOnlyIfSomethingIsLeftToLearn) {
  using Log = std::vector<std::map<std::string, double>>;
  const auto log_of = [](double steps, double half_way_ap) {
    return Log{{{"step", steps / 2}, {"AP", half_way_ap}}, {{"step", steps}, {"AP", 0.5}}};
  };
  const Planted missing{miss};
  EXPECT_EQ(codes_of(missing.limits(log_of(1000, 0.49))), Codes{"missed"});
  EXPECT_EQ(codes_of(Planted().limits(log_of(100, 0.3))), Codes{"none"});
  EXPECT_TRUE(missing.limits(log_of(100, 0.49))[0].advice.starts_with("The run had only 100 steps."));
  EXPECT_TRUE(missing.limits(log_of(1000, 0.3))[0].advice.starts_with(
      "AP was still rising, from 0.300 by step 500 to 0.500 by step 1,000."));
}

}  // namespace
}  // namespace lanner
