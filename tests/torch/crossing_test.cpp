// Objects that share a box and have different masks.

#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>

#include "lanner/dataset/stacked_classes.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/tiles.h"
#include "lanner/models/families/quick/network.h"
#include "lanner/models/families/quick/proposals.h"
#include "lanner/models/layers/loss_parts.h"
#include "support.h"

namespace lanner {
namespace {

constexpr Box shared_box{10, 10, 70, 70};

Instance stick(bool rises, int class_index = 0) {
  const float left = rises ? 70 : 10;
  const float right = rises ? 10 : 70;
  const float step = rises ? -8 : 8;
  return {.class_index = class_index,
          .box = shared_box,
          .mask = Polygons{{10, left, 18, left, 70, right - step, 70, right, 62, right, 10, left + step}}};
}

Split split_of(const std::vector<Instance>& objects) { return {"train", {4, LabelledImage{.objects = objects}}}; }

TEST(Crossing, IsToldFromTwoLabelsOnOneObject) {
  const Split crossing = split_of({stick(true, 0), stick(false, 1)});
  const Split stacked = split_of({stick(true, 0), stick(true, 1)});
  EXPECT_TRUE(objects_cross(crossing));
  EXPECT_FALSE(objects_cross(stacked));
  EXPECT_TRUE(stacked_classes(crossing, true).empty());
  EXPECT_EQ(stacked_classes(stacked, true), (ClassPairs{{0, 1}}));
}

TEST(Crossing, SuppressionKeepsOneProposalOfEachShapeAndPlace) {
  std::vector<float> sketches;
  for (const bool rises : {false, false, true, true, false}) {
    for (int y = 0; y < quick::sketch_side; ++y) {
      for (int x = 0; x < quick::sketch_side; ++x) sketches.push_back(x == (rises ? quick::sketch_side - 1 - y : y));
    }
  }
  // The last lies beside the first, and parallel to it.
  const std::vector<Box> boxes{shared_box, {11, 10, 71, 70}, shared_box, {10, 11, 70, 70}, {16, 4, 76, 64}};
  const quick::Proposals all{upload_boxes(boxes, at::kCPU).unsqueeze(0),
                             upload(std::vector{0.9F, 0.8F, 0.7F, 0.6F, 0.5F}, at::kCPU, {1, -1}),
                             upload(std::vector<int64_t>{0, 1, 0, 0, 0}, at::kCPU, {1, -1}),
                             upload(sketches, at::kCPU, {1, -1, quick::sketch_cells})};
  const auto kept_with = [&](float stacks) {
    const Kept kept = quick::nms_by_shape(all, upload(std::vector{stacks, stacks}, at::kCPU), {.iou = 0.6, .limit = 5});
    const Tensor indices = kept.indices.masked_select(kept.valid);
    return std::vector(values_of<int64_t>(indices).begin(), values_of<int64_t>(indices).end());
  };
  EXPECT_EQ(kept_with(0), (std::vector<int64_t>{0, 2, 4}));
  EXPECT_EQ(kept_with(1), (std::vector<int64_t>{0, 1, 2, 4}));
}

TEST(Crossing, TilesThatEachSeeOneStickKeepBoth) {
  const Size image{400, 100};
  const auto seen = [&](bool rises, Box view) {
    Instance one = stick(rises);
    one.mask = to_rle(one.mask, image);
    return TileDetection{one, view};
  };
  const Box first{0, 0, 100, 100};
  const Box second{5, 0, 105, 100};
  EXPECT_EQ(merge_tiles({seen(true, first), seen(false, second)}, image, 100).size(), 2);
  EXPECT_EQ(merge_tiles({seen(true, first), seen(true, second)}, image, 100).size(), 1);
}

TEST(Voting, TheHostsLoopAgreesWithTheTensors) {
  const quick::Proposals all{at::rand({2, 200, 2, 2}).mul(12).add(20).cumsum(2).flatten(2), at::rand({2, 200}),
                             at::randint(2, {2, 200}, at::kLong)};
  const quick::Proposals kept = all.selected(nms(all.boxes, all.scores, all.class_indices, {.iou = 0.6, .limit = 100}));
  const Tensor plain = quick::voted_boxes(kept, all, {Kernels::reference});
  EXPECT_GT(relative_error(plain, kept.boxes), 1e-2);
  EXPECT_LT(relative_error(quick::voted_boxes(kept, all, {}), plain), 1e-5);
}

}  // namespace
}  // namespace lanner
