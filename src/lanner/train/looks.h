#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

// What objects look like, in a few hundred numbers and with no network.

namespace lanner {

struct Look {
  cv::Mat plain;       ///< one row of floats: colours, the directions of edges, and the place across the image
  cv::Mat mirrored;    ///< the same in the mirrored image
  uint64_t image = 0;  ///< the same for the objects of one image
};

struct ClassLooks {
  std::vector<Look> labelled;
  /// Of the unlabelled places in the same images that are most like those objects' mirror images.
  std::vector<Look> unlabelled;
};

/// A sample for each class, which follows the images' bytes and not their order.
std::vector<ClassLooks> sample_looks(const Dataset& dataset, const Observer& observer);

}  // namespace lanner
