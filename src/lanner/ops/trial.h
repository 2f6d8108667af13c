#pragma once

#include "lanner/machine/gpu.h"
#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// Whether a small network gives on the device, forward and backward, what plain fp32 gives on the host. It has
/// convolutions, a norm, pooling, RoIAlign and NMS. Throws what the device throws.
bool agrees_with_host(Device device, Precision precision);

/// The precision that suits the card.
Precision precision_for(const Gpu& gpu);

/// Tries fp32, and then `wanted`, and says what happened.
Trial try_device(Device device, Precision wanted);

}  // namespace lanner
