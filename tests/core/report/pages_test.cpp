#include <gtest/gtest.h>

#include "lanner/report/evaluation_parts.h"

namespace lanner::report {
namespace {

TEST(Prose, SetsCommandsAndOptionsAsCodeAndKeepsTheRestAsText) {
  EXPECT_EQ(Html::prose("Run `lanner <b>` with --class-map, (--iou) or not").markup(),
            "Run <code>lanner &lt;b&gt;</code> with <code>--class-map</code>, (<code>--iou</code>) or not");
  for (const char* text : {"it`s a`b and a--b.jpg", "one ` tick", "`` -- ", ""})
    EXPECT_EQ(Html::prose(text).markup(), text);
}

/// Class 0 has one of each fate, with a detection on an object of class 1. Class 2 has a false alarm.
Evaluation one_of_each_fate() {
  const auto at = [](double x) { return CocoBox{x, 0, 40, 40}; };
  const std::vector<TruthObject> truth{{0, 0, at(0)}, {0, 0, at(100)}, {0, 0, at(200)}, {0, 1, at(300)}};
  const std::vector<ScoredObject> found{{0, 0, at(1), 0.9},   {0, 0, at(2), 0.8},   {0, 0, at(125), 0.8},
                                        {0, 0, at(300), 0.8}, {0, 0, at(500), 0.8}, {0, 2, at(600), 0.8}};
  return {{{&box_shape(), evaluate_boxes(truth, found, 3)}},
          find_mistakes(truth, found, {}, {.class_count = 3, .given = Thresholds()})};
}

std::vector<std::string> matrix_lines(const Evaluation& evaluation) {
  std::vector<std::string> lines;
  for (const auto& row : confusion_table(evaluation.mistakes.value(), {0, 1}, {"a", "b", "c"})) {
    std::string& line = lines.emplace_back();
    for (const Cell& cell : row) line += cell.text + "|";
  }
  return lines;
}

TEST(ConfusionMatrix, HasEachMistakeOnceUnderItsOwnName) {
  const std::vector<std::string> lines{"labelled ↓, detected →|a|b|(other classes)|(misplaced)|(missed)|",
                                       "a|1|·|·|1|1|",
                                       "b|1|·|·|·|·|",
                                       "(other classes)|·|·|·|·|·|",
                                       "(duplicate)|1|·|·|·|·|",
                                       "(false alarm)|1|·|1|·|·|"};
  EXPECT_EQ(matrix_lines(one_of_each_fate()), lines);
  EXPECT_EQ(matrix_lines(evaluation_from(stored_json(one_of_each_fate()))), lines);
}

TEST(ConfusionMatrix, NamesWhatAnEarlierReleaseStoredTogether) {
  Json stored = stored_json(one_of_each_fate());
  for (Json& own : stored["mistakes"]["classes"]) {
    own.erase("misplaced");
    own.erase("duplicates");
  }
  for (Json& mark : stored["mistakes"]["worst"][0]["marks"]) mark.erase("object");
  const Evaluation earlier = evaluation_from(stored);
  EXPECT_EQ(earlier.mistakes.value().worst.at(0).marks.at(0).object, -1);
  const std::vector<std::string> lines = matrix_lines(earlier);
  EXPECT_TRUE(lines.front().ends_with("(other classes)|(missed or misplaced)|"));
  EXPECT_EQ(lines.back(), "(false alarm, duplicate or misplaced)|3|·|1|·|");
}

TEST(Marks, KnowTheObjectsThatTheyAnswer) {
  const Evaluation evaluation = one_of_each_fate();
  std::vector<int> objects;
  for (const Mark& mark : evaluation.mistakes.value().worst.at(0).marks) objects.push_back(mark.object);
  EXPECT_EQ(objects, (std::vector{0, -1, 1, 3, -1, -1, 2}));
}

}  // namespace
}  // namespace lanner::report
