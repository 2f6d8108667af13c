#pragma once

#include "lanner/train/teacher.h"

namespace lanner {

/// Each sample is a crop of a newly augmented picture, with a teacher's features if the job has a teacher.
class CropSource final : public SampleSource {
 public:
  /// The job must outlive it.
  explicit CropSource(const Job& job)
      : SampleSource(job.training().images, job.recipe),
        job_(job),
        crops_(images_, job.recipe),
        files_(images_, job.recipe) {}

  Size largest_canvas() const override { return crops_.shapes().largest(); }
  double mean_pixels() const override { return crops_.shapes().mean_pixels(); }
  int least_micro_batch() const override { return 8; }
  int64_t feature_channels(const Detector& model) const override;
  void load(Device device, const Execution& execution) override;
  void rehearse(const Job& job, const Learner& learner, const Plan& plan, Forecast& forecast) const override;
  double unprepared_share(const Job& job, const Split& split, bool on_cpu) const override;

  void open(const Job& job, Detector& model, const Plan& plan) override;
  double prepare(RunContext& run, Recoveries& recoveries, double ending_seconds) override;

  Composition compose(const Draw& draw, const Augmentations& augmentations) const override {
    return crops_.crop(draw.position, augmentations);
  }
  Sample read(const Composition& crop) const override { return teacher_ ? teacher_->sample(crop) : files_.read(crop); }
  Augmentations painted_with(const Composition& crop) const override;
  std::unique_ptr<Loader> validation_loader(std::span<const ImageFile* const> files, const Plan& plan) const override {
    return files_.validation_loader(files, plan);
  }

 private:
  const Job& job_;
  Views crops_;
  ImageSource files_;
  std::unique_ptr<Teacher> teacher_;
};

}  // namespace lanner
