#pragma once

#include "lanner/train/sample_source.h"

namespace lanner {

/// The endless stream of training samples, from `first_step` on. Each is a pure function of the images, the recipe and
/// its position. Order gives each step its samples, and within a step the samples that share a canvas are neighbours.
/// Each of the plan's ranks makes a run of each step's samples, of whole norm groups. `without_mosaic` also turns
/// mixup off. The source and the model must outlive it.
std::unique_ptr<Loader> training_loader(const SampleSource& source, const Detector& model, int64_t first_step,
                                        const Plan& plan, bool without_mosaic = false);

struct FedSample {
  fs::path file;
  cv::Mat picture;  ///< RGB: the augmented canvas with its labels drawn, at the long side that was asked for
};

/// The first samples of the run, as the network gets them. One that cannot be read is left out.
std::vector<FedSample> fed_samples(const Job& job, int count, int long_side);

}  // namespace lanner
