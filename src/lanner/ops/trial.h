#pragma once

#include "lanner/machine/gpu.h"
#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// Whether small networks give on the device, forward and backward, what plain fp32 gives on the host. They have each
/// kind of operator that a default model uses. Throws what the device throws.
bool agrees_with_host(Device device, const Execution& execution);

/// The precision that suits the card.
Precision precision_for(const Gpu& gpu);

}  // namespace lanner
