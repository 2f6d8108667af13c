#include "lanner/ops/deployed_weights.h"

#include <c10/util/ScopeExit.h>

#include "lanner/kernels/conv.h"
#include "lanner/ops/dispatch.h"

namespace lanner {
namespace {

thread_local DeployedWeights* deployed = nullptr;

}  // namespace

void DeployedWeights::use_in(const std::function<void()>& work) {
  const auto back = c10::make_scope_exit([before = std::exchange(deployed, this)] { deployed = before; });
  work();
}

bool DeployedWeights::is_constant(const Tensor& tensor) const {
  return !tensor.defined() || constant_.contains(tensor.storage().unsafeGetStorageImpl());
}

Fused folded_once(const void* layer, const std::function<Fused()>& fold) {
  if (deployed == nullptr) return fold();
  if (const auto found = deployed->folded_.find(layer); found != deployed->folded_.end()) return found->second;
  Fused folded = fold();
  if (folded.weight.is_cpu()) folded.weight = dense(folded.weight);
  deployed->folded_.emplace(layer, folded);
  for (const Tensor& part : {folded.weight, folded.scale}) {
    if (part.defined()) deployed->constant_.insert(part.storage().unsafeGetStorageImpl());
  }
  return folded;
}

const float* packed_once(const Tensor& weight, const Tensor& scale, const kernels::Convolution& conv,
                         const kernels::ConvAlgorithm& algorithm) {
  if (deployed == nullptr || !deployed->is_constant(weight) || !deployed->is_constant(scale)) return nullptr;
  Tensor& packed = deployed->packed_[{conv.weight, &algorithm, conv.out_channels, conv.depth()}];
  if (!packed.defined()) {
    const Tensor room = at::empty({algorithm.packed_floats(conv)}, at::kFloat);
    algorithm.pack(conv, floats_of(room));
    packed = room;
  }
  return floats_of(packed);
}

}  // namespace lanner
