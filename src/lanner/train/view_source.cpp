#include "lanner/train/view_source.h"

#include "lanner/train/cache_filler.h"
#include "lanner/train/worst_case.h"

namespace lanner {

/// Encodes the largest picture in each way that the run will.
void ViewSource::rehearse(const Job& job, const Learner& learner, const Plan& plan, Forecast& forecast) const {
  const SizeRule size = recipe_->model.size;
  const Detector& model = learner.model();
  const Device device = learner.parameters().device();
  const bool has_8_bits = encodes_in_8_bits(job, device.is_cpu());
  const auto seconds_for = [&](const Split& split, bool in_8_bits) {
    std::vector<Sample> one =
        worst_samples(split, *recipe_, {}, model, 0, lanner::largest_canvas(split.images, size), 1);
    const Stopwatch watch;
    one[0].features = features_of(*model.encoder(), one[0].pixels, one[0].placement, device, plan.execution, in_8_bits);
    const double seconds = watch.seconds() * in_largest_canvases(split.images, size) / plan.ranks;
    download(model.detect(upload_images(one, device), plan.execution).counts);
    forecast.image_seconds = watch.seconds();
    return seconds;
  };
  forecast.first_views_seconds = seconds_for(job.training(), has_8_bits);
  if (const Split* validation = job.validation()) {
    const bool is_exact = judges_exactly(job, has_8_bits);
    forecast.evaluation_passes = is_exact && has_8_bits ? 2 : 1;
    forecast.validation_views_seconds = is_exact ? seconds_for(*validation, false) : 0;
    if (has_8_bits) forecast.validation_views_seconds += seconds_for(*validation, true);
  }
  forecast.encoding_seconds = forecast.first_views_seconds * recipe_->views + forecast.validation_views_seconds;
}

double ViewSource::prepare(RunContext& run, Recoveries& recoveries, double ending_seconds) {
  CacheFiller filler(run, recoveries, *features_);
  const double seconds = filler.fill(ending_seconds);
  judges_in_8_bits_ = filler.judges_in_8_bits();
  return seconds;
}

MakeLoader ViewSource::validation_loader_in_8_bits() const {
  if (!judges_in_8_bits_) return {};
  return [this](std::span<const ImageFile* const> files, const Plan& plan) {
    return features_->validation_loader(files, plan, ViewUse::judging_in_8_bits);
  };
}

}  // namespace lanner
