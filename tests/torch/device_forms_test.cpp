// The forms that spare a device launches and waits, each beside the host's.

#include <ATen/ops/arange.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/resample.h"
#include "lanner/models/families/rcnn/roi_heads.h"
#include "lanner/models/layers/dense.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/draws.h"
#include "support.h"

namespace lanner {
namespace {

std::vector<Box> drawn_boxes(Random& random, int count, float canvas) {
  std::vector<Box> boxes;
  for (int i = 0; i < count; ++i) {
    const auto draw = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)) * canvas; };
    const float x = draw(0, 0.3), y = draw(0, 0.3);
    boxes.push_back({x, y, x + draw(0.1, 0.7), y + draw(0.1, 0.7)});
  }
  return boxes;
}

TEST(DeviceForms, SuppressionKeepsWhatTheHostsSearchKeeps) {
  Random random(0, 0, "boxes");
  constexpr int count = 1100;
  const Tensor boxes = upload_boxes(drawn_boxes(random, 2 * count, 300), at::kCPU).view({2, count, 4});
  const Tensor scores = at::arange(count, 0, -1, at::kFloat).expand({2, count});
  const Kept kept = nms(boxes, scores, at::zeros({2, count}, at::kLong), {.iou = 0.7, .limit = count});
  const Tensor survives = survivors_of(boxes, scores.gt(0), 0.7);
  for (int image = 0; image < 2; ++image)
    EXPECT_TRUE(survives[image].nonzero().flatten().equal(kept.indices[image].masked_select(kept.valid[image])));
  EXPECT_LT(survives.sum().item<int>(), count);
}

TEST(Candidates, OfManyScoresAreFoundAPieceAtATime) {
  const Tensor scores = at::randperm(600'000, at::kFloat).view({2, 100, 3000});
  const Candidates own = best_candidates(scores, 500, {});
  const Candidates plain = best_candidates(scores, 500, {.fixed_calls = true});
  EXPECT_TRUE(own.scores.equal(plain.scores) && own.cells.equal(plain.cells) &&
              own.class_indices.equal(plain.class_indices));
}

TEST(DeviceForms, RoisAndTheirMasksAreThoseThatTheHostDraws) {
  using namespace rcnn;
  constexpr Size canvas{320, 288};
  constexpr int count = 200;
  const Options options{.rois = {64, 16}, .mask_rois = 8};
  Random random(1, 0, "boxes");
  std::array<RcnnTargets, 3> images;
  std::vector<const RcnnTargets*> targets;
  for (RcnnTargets& image : images) {
    image.scene = {.canvas = canvas, .crowds = drawn_boxes(random, 1, 288), .position = targets.size()};
    for (const Box& box : drawn_boxes(random, std::array{5, 0, 1}[targets.size()], 288)) {
      const Polygons outline{{box.x1, box.y1, box.x2, box.y1 + 9, box.x1 + 20, box.y2, box.x2, box.y2}};
      const int index = static_cast<int>(image.scene.objects.size());
      image.scene.objects.push_back(
          {.class_index = index, .box = box, .mask = index == 1 ? Mask() : rasterise(outline, {300, 288})});
    }
    targets.push_back(&image);
  }
  const Tensor ids = at::arange(3 * count).view({3, count}) * 7;
  const Proposals proposals{upload_boxes(drawn_boxes(random, 3 * count, 288), at::kCPU).view({3, count, 4}), ids,
                            at::arange(count).lt(upload<int64_t>({count, 30, count}, at::kCPU).unsqueeze(1))};
  const SampledRois own = sample_rois(proposals, targets, options.rois);
  const MaskRois masks = draw_mask_rois(own, targets, options, 28);
  for (int64_t image = 0; std::vector<Example> rois : sample_rois_on_host(proposals, targets, options.rois)) {
    ASSERT_EQ(own.weights[image].sum().item<int64_t>(), rois.size());
    for (const Example& roi : rois) {
      const auto row = own.ids[image].eq(roi.id).logical_and(own.weights[image]).nonzero().item<int64_t>();
      EXPECT_EQ(own.labels[image][row].item<int>(), roi.label);
      EXPECT_TRUE(own.deltas[image][row].allclose(upload(std::vector(roi.target.begin(), roi.target.end()), at::kCPU),
                                                  1e-4, 1e-4));
    }
    const Scene& scene = targets[image]->scene;
    std::erase_if(rois, [&](const Example& roi) { return roi.label == 0 || scene.mask_of(roi.object) == nullptr; });
    scene.random("masks").keep_some(rois, options.mask_rois, [](const Example& roi) { return roi.id; });
    EXPECT_EQ(rois.empty(), image == 1);
    for (int64_t row = image * options.mask_rois; const Example& roi : rois) {
      std::vector<float> map(size_t{28} * 28);
      add_resampled(*scene.mask_of(roi.object), roi_weights(28, roi.box.x1, roi.box.x2, 300),
                    roi_weights(28, roi.box.y1, roi.box.y2, 288), map);
      EXPECT_LT((masks.maps[row].flatten() - upload(map, at::kCPU)).abs().max().item<float>(), 1e-4);
      EXPECT_FLOAT_EQ(masks.weights[row++].item<float>(), 1 / static_cast<float>(rois.size()));
    }
    ++image;
  }
}

}  // namespace
}  // namespace lanner
