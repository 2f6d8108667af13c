#pragma once

#include <functional>
#include <map>
#include <set>

#include "lanner/ops/conv.h"

namespace lanner {

namespace kernels {
struct ConvAlgorithm;
struct Convolution;
}  // namespace kernels

/// What follows from a model's weights alone: its folded layers, and their packed forms for the CPU's kernels. Each is
/// made when it is first needed and then kept, so the weights must not change while this lives.
class DeployedWeights {
 public:
  /// `values` is the buffer that holds all the model's tensors.
  explicit DeployedWeights(const Tensor& values) : constant_{values.storage().unsafeGetStorageImpl()} {}

  /// Runs `work`, in which this thread's layers use what is kept.
  void use_in(const std::function<void()>& work);

 private:
  friend Fused folded_once(const void* layer, const std::function<Fused()>& fold);
  friend const float* packed_once(const Tensor& weight, const Tensor& scale, const kernels::Convolution& conv,
                                  const kernels::ConvAlgorithm& algorithm);

  bool is_constant(const Tensor& tensor) const;

  std::set<const c10::StorageImpl*> constant_;
  std::map<const void*, Fused> folded_;
  std::map<std::tuple<const void*, const void*, int64_t, int64_t>, Tensor> packed_;
};

/// What `fold` gives. `layer` tells it from every other fold of its model.
Fused folded_once(const void* layer, const std::function<Fused()>& fold);

/// For Convolution::packed. Null outside `use_in`, and for a weight that is made anew in each call.
const float* packed_once(const Tensor& weight, const Tensor& scale, const kernels::Convolution& conv,
                         const kernels::ConvAlgorithm& algorithm);

}  // namespace lanner
