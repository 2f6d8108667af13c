#include "lanner/train/view_source.h"

#include "lanner/train/cache_filler.h"
#include "lanner/train/worst_case.h"

namespace lanner {

/// Encodes the largest picture in each way that the run will.
void ViewSource::rehearse(const Job& job, const Learner& learner, const Plan& plan, Forecast& forecast) const {
  const SizeRule size = recipe_->model.size;
  const Detector& model = learner.model();
  const Device device = learner.parameters().device();
  forecast.encoding_seconds = 0;
  for (const Split* split : {&job.training(), job.validation()}) {
    if (split == nullptr) continue;
    const bool for_training = split == &job.training();
    std::vector<Sample> one =
        worst_samples(*split, *recipe_, {}, model, 0, lanner::largest_canvas(split->images, size), 1);
    const bool int8 = for_training && encodes_in_8_bits(job, device.is_cpu());
    const Stopwatch watch;
    one[0].features = features_of(*model.encoder(), one[0].pixels, one[0].placement, device, plan.execution, int8);
    const double seconds = watch.seconds() * in_largest_canvases(split->images, size) / plan.ranks;
    forecast.encoding_seconds += seconds * (for_training ? recipe_->views : 1);
    (for_training ? forecast.first_views_seconds : forecast.validation_views_seconds) = seconds;
    download(model.detect(upload_images(one, device), plan.execution).counts);
    forecast.image_seconds = watch.seconds();
  }
}

double ViewSource::prepare(RunContext& run, Recoveries& recoveries, double ending_seconds) {
  return CacheFiller(run, recoveries, *features_).fill(ending_seconds);
}

}  // namespace lanner
