#pragma once

#include <opencv2/core/mat.hpp>

#include <vector>

#include "lanner/train/job.h"

namespace lanner {

struct FedSample {
  fs::path file;
  cv::Mat picture;  ///< RGB: the augmented canvas with its labels drawn, at the long side that was asked for
};

/// The first samples of the run, as the network gets them. One that cannot be read is left out.
std::vector<FedSample> fed_samples(const Job& job, int count, int long_side);

}  // namespace lanner
