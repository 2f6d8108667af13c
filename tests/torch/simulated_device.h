#pragma once

#include <atomic>
#include <cstdint>

/// A second device, "sim", whose memory is the host's. As on a GPU, mixing its tensors with the host's throws, and so
/// does running out of its memory.
namespace lanner::simulated {

/// Call it once, before the first backward pass.
void install();

/// Blocking copies either way, and waits for the stream: whatever would wait for a GPU.
extern std::atomic<int64_t> synchronisations;
extern std::atomic<int64_t> capacity_bytes;
/// Counts down, and fails one allocation at zero.
extern std::atomic<int64_t> allocations_before_failure;
/// Convolutions in fp16 give NaN, as on some cards.
extern std::atomic<bool> half_is_faulty;

}  // namespace lanner::simulated
