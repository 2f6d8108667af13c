#pragma once

#include <ATen/core/Tensor.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

/// A second device, "sim", whose memory is the host's. As on a GPU, mixing its tensors with the host's throws, and so
/// does running out of its memory.
namespace lanner::simulated {

/// Call it once, before the first backward pass.
void install();

/// Blocking copies either way, and waits for the stream: whatever would wait for a GPU.
extern std::atomic<int64_t> synchronisations;

/// An operator that a GPU would launch at least one kernel or copy for.
struct Launch {
  std::string name;
  std::string shapes;  ///< of its tensors

  bool operator==(const Launch&) const = default;
};

/// Those that `work` makes, in order.
std::vector<Launch> launches_in(const std::function<void()>& work);

extern std::atomic<int64_t> capacity_bytes;
/// Counts down, and fails one allocation at zero.
extern std::atomic<int64_t> allocations_before_failure;
/// Convolutions in fp16 give NaN, as on some cards.
extern std::atomic<bool> half_is_faulty;
/// If set, it sees each operator before that runs, and may throw in its place.
extern std::function<void(const std::string& name, const std::vector<at::Tensor>& tensors)> before_launch;

}  // namespace lanner::simulated
