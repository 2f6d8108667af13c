#pragma once

#include "lanner/train/sample_source.h"
#include "lanner/train/view_features.h"

namespace lanner {

/// Each sample is a crop of a view, with that part of a FrozenEncoder's features.
class ViewSource final : public SampleSource {
 public:
  ViewSource(std::span<const LabelledImage> images, const Recipe& recipe)
      : SampleSource(images, recipe), views_(images, recipe) {}

  Size largest_canvas() const override { return views_.shapes().largest(); }
  double mean_pixels() const override { return views_.shapes().mean_pixels(); }
  int least_micro_batch() const override { return 8; }
  int64_t feature_channels(const Detector& model) const override { return model.encoder()->channels(); }
  void rehearse(const Job& job, const Learner& learner, const Plan& plan, Forecast& forecast) const override;
  double unprepared_share(const Job& job, const Split& split, bool on_cpu) const override {
    return 1 - cached_share(job, job.recipe, split, 0, on_cpu);
  }

  void open(const Job& job, Detector& model, const Plan& plan) override {
    features_ = std::make_unique<ViewFeatures>(job, views_, model, plan);
  }
  double prepare(RunContext& run, Recoveries& recoveries, double ending_seconds) override;

  Composition compose(const Draw& draw, const Augmentations& /*augmentations*/) const override {
    return views_.crop(draw.position);
  }
  Sample read(const Composition& composition) const override { return features_->crop_sample(composition); }
  Augmentations painted_with(const Composition& /*composition*/) const override { return recipe_->augmentations; }
  std::unique_ptr<Loader> validation_loader(std::span<const ImageFile* const> files, const Plan& plan) const override {
    return features_->validation_loader(files, plan);
  }
  MakeLoader validation_loader_in_8_bits() const override;

  /// Once it is open.
  ViewFeatures& features() { return *features_; }
  /// From now on its samples are of these images, whose features stay. Both must outlive that use.
  void draw_from(std::span<const LabelledImage> images, const Recipe& recipe) {
    views_ = Views(images_ = images, *(recipe_ = &recipe));
  }

 private:
  Views views_;
  std::unique_ptr<ViewFeatures> features_;
  bool judges_in_8_bits_ = false;
};

}  // namespace lanner
