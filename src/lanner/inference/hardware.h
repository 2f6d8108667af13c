#pragma once

#include <c10/core/Device.h>

#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/load_options.h"
#include "lanner/geometry/canvas.h"
#include "lanner/imaging/augment.h"
#include "lanner/imaging/decode.h"
#include "lanner/inference/plan.h"
#include "lanner/machine/gpu.h"

namespace lanner {

/// The trial of "cpu" or "cuda:N", in the precision that suits it.
Trial trial_of(const std::string& device);

/// The resources of one rank: its own device from a list, and its share of the host's cores.
Resources for_this_rank(Resources resources);

/// For work that one rank does alone.
Resources without_team(Resources resources);

/// A device, and what may be used of it and of the host.
struct Hardware {
  c10::Device device = c10::kCPU;
  int threads = 1;
  int64_t device_bytes = 0;  ///< the budget
  int64_t host_bytes = 0;    ///< the same on a CPU
  int64_t free_bytes = 0;    ///< the most that the budget could be on this machine
  Execution execution;       ///< the fastest that has passed its trial
};

/// Whether `resources` name a CPU, or would come to one.
bool runs_on_cpu(const Resources& resources);

/// Whether a FrozenEncoder may run in 8 bits: on a processor that is quick at it, and unless a precision or the
/// reference kernels are asked for.
bool allows_8_bits(const Resources& resources, bool on_cpu);

/// `load`, with the check's threads and memory kept within the resources.
LoadOptions within(LoadOptions load, const Resources& resources);

/// Has a split's JPEG files decoded as `predict` decodes them with these resources, so that its figures are of the same
/// rows.
void read_as_predict_does(Split& split, const Resources& resources);

/// Chooses the device and measures what is free. Any but a CPU in fp32 must first pass a trial. Also prepares the host
/// for tensor work. A team's ranks call it together.
Hardware measure_hardware(const Resources& resources, const Observer& observer);

/// The fastest plan for these images, which may not fit. It follows from shapes and hardware, never from a timing.
Plan fastest_plan(const Hardware& hardware, const Resources& resources, std::span<const ImageFile* const> images,
                  SizeRule size, int batch, int norm_group = 1, const Augmentations& augmentations = {});

}  // namespace lanner
