#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/machine/gpu.h"
#include "lanner/ops/execution.h"

// No failure of a device's faster form ends the work while a plainer form exists.
namespace lanner {

/// With none of a device's faster forms.
Execution plainest(Execution execution);

/// Does `work`, which runs under `execution`. Where the device fails for another cause than memory, it does it again
/// under ever plainer ones that agree with the host, leaves the first that works in `execution`, and gives a warning
/// that says what was given up. If none works, it throws `device-failed`, or the error that lost the device.
std::optional<Diagnostic> with_fallbacks(c10::Device device, Execution& execution, bool keeps_precision,
                                         const std::function<void()>& work);

struct TriedDevice {
  Trial trial;
  Execution execution;  ///< the fastest that agreed with the host
  std::optional<Diagnostic> warning;
  bool is_lost = false;  ///< after a faster form failed, nothing ran any more
};

/// Starts the device, and holds `wanted` and then its fallbacks against the host. It throws nothing.
TriedDevice try_device(c10::Device device, const Execution& wanted);

}  // namespace lanner
