#include "lanner/models/families/rcnn/faster_rcnn.h"

#include "lanner/models/backbones/resnet.h"
#include "lanner/models/families/rcnn/box_head.h"
#include "lanner/models/families/rcnn/mask_head.h"
#include "lanner/models/families/rcnn/rpn.h"
#include "lanner/models/layers/fpn.h"

namespace lanner::rcnn {
namespace {

class FasterRcnn final : public Detector {
 public:
  FasterRcnn(const Options& options, const ModelDescription& description)
      : options_(options),
        fpn_(store_, make_resnet(store_, usual_resnet(options.depth, description)), options.first_level,
             options.channels),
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
    const Pyramid pyramid = fpn_(images, execution);
    const Proposals proposals = rpn_.train(pyramid, images, targets, execution.kernels, losses);
    const auto rois = box_head_.train(pyramid, proposals, targets, execution.kernels, losses);
    if (mask_head_) losses.push_back({"mask", mask_head_->loss(pyramid, rois, targets, execution.kernels)});
    return losses;
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    const at::NoGradGuard no_gradient;
    const Pyramid pyramid = fpn_(images, execution);
    Detections found =
        box_head_.detect(pyramid, rpn_.propose(pyramid, images, execution.kernels), images, execution.kernels);
    if (mask_head_) found.masks = mask_head_->masks(pyramid, found, execution.kernels);
    return found;
  }

 private:
  Options options_;
  Parameters store_;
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

}  // namespace lanner::rcnn
