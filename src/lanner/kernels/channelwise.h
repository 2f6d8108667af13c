#pragma once

#include <vector>

#include "lanner/kernels/dispatch.h"
#include "lanner/kernels/image.h"

// The two passes that norms are made of. Channel counts are multiples of channel_multiple, and results do not depend on
// the number of threads.

namespace lanner::kernels {

inline Operands only(const float* image, const float* gate = nullptr) { return {{image}, 1, gate}; }

/// Sums over each image's pixels. Each vector of numbers is [images, channels].
struct ChannelSums {
  std::vector<double> plain;
  std::vector<std::vector<double>> products;  ///< with each of the others
};

ChannelSums channel_sums(const ImageShape& shape, const Operands& a, const Operands& others,
                         const Routines& routines = best_routines());

/// Scales and shifts are [images, channels] here. The mixes go piece by piece together, so they share their reads.
void mix_channels(const ImageShape& shape, const std::vector<Mix>& mixes, const Routines& routines = best_routines());

}  // namespace lanner::kernels
