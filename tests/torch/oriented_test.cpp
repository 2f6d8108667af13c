// Oriented boxes in tensors, against the host's geometry.

#include "lanner/ops/oriented.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/rand.h>

#include <numbers>

#include "lanner/models/detector.h"
#include "lanner/models/families/quick/angles.h"
#include "support.h"

namespace lanner {
namespace {

Tensor random_oriented(int64_t count, float reach) {
  return at::rand({2, count, 5}) * upload<float>({reach, reach, 60, 60, 12}, at::kCPU) +
         upload<float>({0, 0, 4, 4, -6}, at::kCPU);
}

double least_twin_iou(const Tensor& a, const Tensor& b) {
  return oriented_ious(a, b, {}).diagonal(0, 1, 2).min().item<double>();
}

TEST(Oriented, TheTensorsOverlapsAreTheHosts) {
  const Tensor any = random_oriented(60, 80);
  // Upright ones on a grid share edges and corners.
  const Tensor boxes = at::cat({any, (any / 16).ceil() * upload<float>({16, 16, 16, 16, 0}, at::kCPU)}, 1);
  const Tensor wanted = oriented_ious(boxes, boxes, {});
  EXPECT_GT(wanted.mean().item<double>(), 0.05);
  EXPECT_LT((oriented_ious(boxes, boxes, {Kernels::reference}) - wanted).abs().max().item<double>(), 1e-4);
  for (int64_t row = 0; row < 60; ++row)
    EXPECT_LT(greatest_gap(bounds_of(oriented_box_at(any, row)), box_at(upright_bounds(any), row)), 1e-3);
}

TEST(Oriented, SuppressionByProductsIsTheSearch) {
  for (const int64_t count : {30, 450}) {
    const Tensor boxes = random_oriented(count, 60), scores = at::rand({2, count});
    const Tensor groups = at::rand({2, count}).gt(0.5).to(at::kLong);
    const NmsOptions options{.iou = 0.4, .min_score = 0.1, .min_side = 6, .limit = 300};
    const Kept searched = oriented_nms(boxes, scores, groups, options, {});
    EXPECT_LT(searched.valid.sum().item<int64_t>(), scores.gt(0.1).sum().item<int64_t>());
    const Kept multiplied = oriented_nms(boxes, scores, groups, options, {.fixed_calls = true});
    EXPECT_TRUE(select(scores, multiplied).equal(select(scores, searched)));
  }
}

TEST(Oriented, ACodeGivesItsBoxBackAndDoesNotJump) {
  const Tensor oriented = random_oriented(200, 100);
  oriented[1].select(1, 3).copy_(oriented[1].select(1, 2));  // squares
  const Tensor codes = quick::codes_of(quick::as_turned_corners(oriented));
  const Tensor back = quick::decoded(oriented.narrow(2, 0, 2), oriented.narrow(2, 2, 2).prod(2, true).sqrt(), codes);
  EXPECT_GT(least_twin_iou(quick::as_oriented(back), oriented), 0.999);
  // Another form of nearly the same box.
  const Tensor other = oriented.index_select(2, upload<int64_t>({0, 1, 3, 2, 4}, at::kCPU)) +
                       upload<float>({0, 0, 0, 0, std::numbers::pi_v<float> / 2 + 1e-3F}, at::kCPU);
  EXPECT_LT((quick::codes_of(quick::as_turned_corners(other)) - codes).abs().max().item<double>(), 0.01);
  const auto rows = [](const Tensor& boxes) { return quick::as_turned_corners(boxes).flatten(0, 1); };
  EXPECT_LT(quick::turned_overlaps_of(rows(other), rows(oriented)).second.max().item<double>(), 0.02);
}

TEST(Oriented, PoolingFollowsTheBoxsOwnAxes) {
  // Each cell holds its centre's x and y.
  const Tensor along = (at::ones({20}).cumsum(0) - 0.5) * 8;
  const Tensor map = at::cat({along.expand({1, 1, 20, 20}), along.view({-1, 1}).expand({1, 1, 20, 20})}, 1);
  const Tensor box = upload<float>({40, 60, 120, 100, 0.6F}, at::kCPU, {1, 1, 5});
  const Tensor pooled = quick::pooled_turned(map, 3, box.narrow(2, 0, 4), box, 2, {});
  const Point wanted = corners_of({80, 80, 40, 20, 0.6F})[1];
  EXPECT_NEAR(pooled[0][0][0][1].item<double>(), wanted.x, 1e-3);
  EXPECT_NEAR(pooled[0][1][0][1].item<double>(), wanted.y, 1e-3);
}

}  // namespace
}  // namespace lanner
