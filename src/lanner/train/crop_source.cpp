#include "lanner/train/crop_source.h"

namespace lanner {

int64_t CropSource::feature_channels(const Detector& /*model*/) const {
  return job_.teacher_file.empty() ? 0 : recipe_->spec->pupil.value().channels;
}

void CropSource::load(Device device, const Execution& execution) {
  teacher_.reset();
  if (!job_.teacher_file.empty()) teacher_ = std::make_unique<Teacher>(job_, device, execution);
}

void CropSource::rehearse(const Job& /*job*/, const Learner& /*learner*/, const Plan& plan, Forecast& forecast) const {
  if (teacher_) teacher_->rehearse(plan, forecast);
}

double CropSource::unprepared_share(const Job& job, const Split& split, bool on_cpu) const {
  return teacher_ ? 1 - cached_share(job, teaching_recipe(job.recipe), split, 0, on_cpu) : 0;
}

void CropSource::open(const Job& job, Detector& model, const Plan& plan) {
  files_.open(job, model, plan);
  if (teacher_) teacher_->open(plan);
}

double CropSource::prepare(RunContext& run, Recoveries& recoveries, double /*ending_seconds*/) {
  if (teacher_) teacher_->prepare(run, recoveries);
  return 0;
}

/// The zoom of `affine` is more than that of a crop's whole picture.
Augmentations CropSource::painted_with(const Composition& crop) const {
  Augmentations largest = crop.augmentations;
  largest.affine = largest.affine || largest.scale;
  return largest;
}

}  // namespace lanner
