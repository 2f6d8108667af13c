#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <map>

namespace lanner {

/// What is free on the device now, with what this process already holds there.
int64_t usable_bytes(c10::Device device);

/// The memory that a run may use on its device. On a CPU that is the resident memory of the whole process, and
/// on another device what LibTorch's allocator holds. Allocations past it fail.
class Budget {
 public:
  Budget(c10::Device device, int64_t bytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  int64_t bytes() const { return bytes_; }

  /// Caps the pool at what the rest of the process and `loader_bytes` leave of the budget. Call it between steps.
  void enforce(int64_t loader_bytes);

  /// Starts a measurement, and gives idle memory back.
  void begin_rehearsal(int64_t loader_bytes);
  /// The peak that a run will have if it repeats the work done since begin_rehearsal, with its loader beside it.
  int64_t end_rehearsal(int64_t loader_bytes);
  /// The smallest budget under which that rehearsal would pass.
  int64_t needed_bytes(int64_t loader_bytes) const;
  /// How many times over that rehearsal's work is sure to fit at once.
  int64_t room_in_rehearsals(int64_t loader_bytes) const;

  /// The most that the process has used on the device.
  int64_t peak_bytes();

 private:
  c10::Device device_;
  int64_t bytes_;
  int64_t outside_at_start_bytes_;
  int64_t outside_pool_bytes_ = 0;  ///< code, labels and small blocks, with no loader running
  int64_t held_bytes_ = 0;          ///< when the rehearsal began
  int64_t rehearsed_bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

/// Makes a device's allocator fail rather than hold more than `bytes`.
using MemoryCap = void (*)(c10::Device device, int64_t bytes);

/// LibTorch has no call for this that spans its devices. The build links one of the two files in cuda/.
std::map<c10::DeviceType, MemoryCap>& memory_caps();

}  // namespace lanner
