#pragma once

#include <atomic>
#include <cstdint>

/// A second device, "sim", whose memory is the host's. As on a GPU, mixing its tensors with the host's throws, and so
/// does running out of its memory.
namespace lanner::simulated {

/// Call it once, before the first backward pass.
void install();

/// Copies to the host, each of which would wait for a GPU.
extern std::atomic<int64_t> synchronisations;
extern std::atomic<int64_t> capacity_bytes;

}  // namespace lanner::simulated
