#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/machine/gpu_facts.h"

// Each is a pure function of the facts, and gives the first cause, with its remedy.

namespace lanner {

/// Such as "LibTorch 2.10.0, CPU only".
std::string describe(const TorchBuild& build);

/// Whether this build's LibTorch and cuDNN both have code that the card can run.
bool has_code_for(const GpuFacts& facts, const Gpu& gpu);

/// What keeps this card from training.
std::optional<Diagnostic> diagnose_gpu(const GpuFacts& facts, const Gpu& gpu);

/// One for each card that cannot train, or for a machine whose cards cannot be seen. A card that is hidden beside
/// visible ones is not a fault, and nor is a machine with no card.
Diagnostics diagnose_gpus(const GpuFacts& facts);

/// On a host with a card: a Docker that cannot pass it on. No container would get as far as saying so.
std::optional<Diagnostic> diagnose_docker(const GpuFacts& facts);

}  // namespace lanner
