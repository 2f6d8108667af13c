#pragma once

#include <vector>

#include "lanner/ops/norms.h"

namespace lanner {

/// A convolution with no bias, a BatchNorm in training, and perhaps a ReLU.
struct ChainLink {
  Tensor weight;  ///< as for conv2d
  int64_t stride = 1;
  NormBranch norm;  ///< without its input
  bool relu = false;
};

/// The links one after another. With `adds_input`, their input is added to the result, and the last has no ReLU.
/// The options' `relu` does not apply. The tuned form on a CPU keeps half as much for the backward pass as the layers
/// would alone, and adds every parameter's gradient straight to its total.
Tensor normed_chain(const Tensor& input, const std::vector<ChainLink>& links, bool adds_input,
                    const BatchNormOptions& options, Kernels kernels);

}  // namespace lanner
