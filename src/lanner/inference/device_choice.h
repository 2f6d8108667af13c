#pragma once

#include <c10/core/Device.h>

#include "lanner/base/observer.h"
#include "lanner/inference/plan.h"
#include "lanner/machine/gpu_facts.h"

namespace lanner {

struct DeviceChoice {
  c10::Device device = c10::kCPU;
  Precision precision = Precision::fp32;
};

/// The device and precision that `resources` come to. A GPU, and any precision but fp32, must first pass a trial.
DeviceChoice choose_and_try(const Resources& resources, const Observer& observer);

/// The trial of "cpu" or "cuda:N", in the precision that suits it.
Trial trial_of(const std::string& device);

/// The resources of one rank: its own device from a list, and its share of the host's cores.
Resources for_this_rank(Resources resources);

}  // namespace lanner
