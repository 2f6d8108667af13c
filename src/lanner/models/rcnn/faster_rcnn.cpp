#include "lanner/models/rcnn/faster_rcnn.h"

#include "lanner/models/fpn.h"
#include "lanner/models/rcnn/box_head.h"
#include "lanner/models/rcnn/mask_head.h"
#include "lanner/models/rcnn/rpn.h"
#include "lanner/models/resnet.h"

namespace lanner::rcnn {
namespace {

class FasterRcnn final : public Detector {
 public:
  FasterRcnn(const Options& options, const ModelDescription& description)
      : options_(options),
        backbone_(store_, options.depth, description.norm, description.conventions),
        fpn_(store_, backbone_.channels(), options.first_level, options.channels),
        rpn_(store_, options),
        box_head_(store_, options, std::ssize(description.classes)) {
    if (options.mask_width > 0) mask_head_.emplace(store_, options, std::ssize(description.classes));
  }

  Parameters& parameters() override { return store_; }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    auto targets = std::make_unique<RcnnTargets>();
    targets->scene = scene;
    targets->anchors = sample_anchors(anchor_grids(options_, scene.canvas), scene, options_.anchors);
    return targets;
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> any_targets,
                             const Execution& execution) const override {
    const auto targets = targets_as<RcnnTargets>(any_targets);
    std::vector<LossTerm> losses;
    const Pyramid pyramid = fpn_(backbone_(images, execution), execution.kernels);
    const Proposals proposals = rpn_.train(pyramid, images, targets, execution.kernels, losses);
    const auto rois = box_head_.train(pyramid, proposals, targets, execution.kernels, losses);
    if (mask_head_) losses.push_back({"mask", mask_head_->loss(pyramid, rois, targets, execution.kernels)});
    return losses;
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    const at::NoGradGuard no_gradient;
    const Pyramid pyramid = fpn_(backbone_(images, execution), execution.kernels);
    Detections found =
        box_head_.detect(pyramid, rpn_.propose(pyramid, images, execution.kernels), images, execution.kernels);
    if (mask_head_) found.masks = mask_head_->masks(pyramid, found, execution.kernels);
    return found;
  }

 private:
  Options options_;
  Parameters store_;
  ResNet backbone_;
  Fpn fpn_;
  Rpn rpn_;
  BoxHead box_head_;
  std::optional<MaskHead> mask_head_;
};

}  // namespace

std::unique_ptr<Detector> make_faster_rcnn(const Options& options, const ModelDescription& description) {
  Options own = options;
  own.conventions = description.conventions;
  return std::make_unique<FasterRcnn>(own, description);
}

Options lite_options() {
  return {.depth = 18,
          .first_level = 3,
          .channels = 96,
          .anchor_sizes = {{20, 36}, {56, 88}, {128, 192}, {280, 400}},
          .anchors = {256, 128},
          .training_proposals = 500,
          .test_proposals = 300,
          .rois = {128, 48},
          .level_4_size = 128,
          .head_width = 384,
          .box_loss_weight = 1};
}

Options lite_mask_options() {
  Options options = lite_options();
  options.mask_width = 64;
  options.mask_rois = 16;
  return options;
}

}  // namespace lanner::rcnn
