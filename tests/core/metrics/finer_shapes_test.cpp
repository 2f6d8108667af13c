#include <gtest/gtest.h>

#include <numbers>

#include "lanner/dataset/dataset.h"
#include "lanner/metrics/overlaps.h"
#include "lanner/report/parts.h"

namespace lanner {
namespace {

TEST(FinerShapes, ATurnedBoxThatCrossesItsObjectIsNoHit) {
  const std::vector<OrientedBox> sticks{{50, 50, 80, 10, std::numbers::pi_v<float> / 4}};
  const std::vector<OrientedBox> crossing{{50, 50, 80, 10, -sticks[0].radians}, sticks[0]};
  const CocoBox bounds = coco_box(bounds_of(sticks[0]));
  const std::vector<TruthObject> truth{{0, 0, bounds}};
  const std::vector<ScoredObject> found{{0, 0, bounds, 0.9}, {0, 0, bounds, 0.8}};
  EXPECT_EQ(find_mistakes(truth, found).worst.size(), 0);
  const Mistakes mistakes = find_mistakes(truth, found, std::vector{1.0}, {.shapes = {sticks, crossing}});
  const std::vector<Mark>& marks = mistakes.worst.at(0).marks;
  EXPECT_EQ(marks.at(0).fate, Fate::false_alarm);
  EXPECT_EQ(marks.at(1).fate, Fate::hit);
  EXPECT_EQ(marks.at(0).shapes->oriented, crossing[0]);
  EXPECT_EQ(mistakes.small_objects, 1);
}

/// Sixty images of one gauge each. Its box and its hub are found exactly, and its tip is missed by `pixels` and more.
Evaluation judged_gauges(float pixels, int ranks) {
  const auto skeleton = std::make_shared<const Skeleton>(Skeleton{.names = {"hub", "tip"}, .sigmas = {0.05, 0.05}});
  const auto gauge = [&](float tip) {
    return Instance{.box = {0, 0, 100, 100},
                    .pose = std::make_shared<Pose>(Pose{skeleton, {{50, 50, 2}, {tip, 10, 2}}})};
  };
  const Shape& shape = shape_of(Task::keypoints);
  std::vector<ShapeOverlaps> shares(ranks, ShapeOverlaps(shape));
  std::vector<TruthObject> boxes;
  std::vector<ScoredObject> found;
  for (int image = 0; image < 60; ++image) {
    ShapeOverlaps& own = shares[image * ranks / 60];
    const auto truth = shaped_truth_of(shape, {.objects = {gauge(10)}}, image);
    boxes.push_back(truth[0].object);
    found.push_back({image, 0, boxes.back().box, 0.9});
    own.add_detection(truth, own.add_truth(truth),
                      {found.back(), gauge(10 + pixels + static_cast<float>(image) / 64), 1e4});
  }
  for (const ShapeOverlaps& other : std::span(shares).subspan(1)) {
    std::string packed;
    other.pack_into(packed);
    std::string_view bytes = packed;
    shares[0].add_packed(bytes);
  }
  return {{{&box_shape(), evaluate_boxes(boxes, found, 1)}, {&shape, shares[0].metrics(found, 1, {skeleton})}},
          find_mistakes(boxes, found, {}, {.class_count = 1})};
}

TEST(FinerShapes, PointErrorsSurviveRanksAndStorage) {
  const Json details = details_json(judged_gauges(30, 1), {"gauge"});
  EXPECT_EQ(details["keypoints"]["classes"][0]["points"][1]["median_error_pixels"], 30 + 29.5 / 64);
  const Evaluation stored = evaluation_from(stored_json(judged_gauges(30, 3)));
  EXPECT_EQ(details_json(stored, {"gauge"}), details);
  EXPECT_EQ(metrics_json(stored), metrics_json(judged_gauges(30, 1)));
}

TEST(FinerShapes, AdviceNamesTheWorstPoint) {
  const report::Limit limit = report::limits_of(judged_gauges(30, 1), {{"gauge"}}).at(0);
  EXPECT_EQ(limit.code, "poor-keypoints");
  EXPECT_NE(limit.advice.find("the worst are \"tip\" of gauge (30.5)"), std::string::npos) << limit.advice;
  EXPECT_EQ(report::limits_of(judged_gauges(0, 1), {{"gauge"}}).at(0).code, "none");
}

}  // namespace
}  // namespace lanner
