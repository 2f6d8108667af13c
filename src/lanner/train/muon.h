#pragma once

#include <vector>

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// Muon's directions: each matrix with its singular values brought near 1, by five Newton-Schulz steps.
/// A matrix of zeros stays so.
std::vector<Tensor> orthogonalised(const std::vector<Tensor>& matrices, Kernels kernels);

}  // namespace lanner
