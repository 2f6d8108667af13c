#pragma once

#include "lanner/models/families/rfdetr/encoder.h"
#include "lanner/models/families/rfdetr/losses.h"

namespace lanner::rfdetr {

class RfDetr final : public Detector {
 public:
  RfDetr(const Variant& variant, const ModelDescription& description);

  Parameters& parameters() override { return store_; }
  std::unique_ptr<Targets> make_targets(const Scene& scene) const override { return targets_of(scene, variant_); }
  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    return losses_of(training_pass(images, targets, execution));
  }
  Detections detect(const ImageBatch& images, const Execution& execution) const override;

  TrainingPass training_pass(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const;

 private:
  MaskSource masks_of(const Tensor& states, const Tensor& memory, Size canvas, const Execution& execution) const;

  Variant variant_;
  Parameters store_;
  Encoder encoder_;
  Decoder decoder_;
  std::optional<MaskHead> mask_head_;
};

}  // namespace lanner::rfdetr
