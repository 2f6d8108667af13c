#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "lanner/base/diagnostic.h"

namespace lanner {

/// What is free on the device now, with what this process already holds there.
int64_t usable_bytes(c10::Device device);

/// What some work takes, with all that the process holds beside it.
struct Rehearsal {
  int64_t needed_bytes = 0;   ///< the smallest budget under which it passes
  int64_t planned_bytes = 0;  ///< the peak of a run that repeats it under this budget
  int64_t own_bytes = 0;      ///< the part of those that goes when the work is done
  int64_t outside_bytes = 0;  ///< the part that lies outside the pool and the reserve
};

/// What is kept from the pool, for the rest of the process to grow into.
enum class Margin : uint8_t {
  whole,
  part,  ///< for work that was rehearsed, whose blocks may lie over a few more pages this time
  none,  ///< and no reserve either: the pool may have what the process really leaves
};

/// The memory that a run may use on its device. On a CPU that is the resident memory of the whole process, and
/// on another device what LibTorch's allocator holds. Allocations past it fail.
/// `reserve_bytes` is host memory that is taken outside the pool while the work goes on, as by its loader.
class Budget {
 public:
  /// The steps in which resident code, and the rest of what lies outside the pool, are counted.
  static constexpr int64_t code_step_bytes = int64_t{16} << 20;
  static constexpr int64_t heap_step_bytes = int64_t{4} << 20;
  /// How much more another process may need for the same work.
  static constexpr int64_t bytes_between_processes = code_step_bytes + heap_step_bytes;

  Budget(c10::Device device, int64_t bytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  int64_t bytes() const { return bytes_; }

  /// Caps the pool at what the rest of the process and the reserve leave of the budget. Call it between steps.
  /// If the rest then grows past its share, the pool gives its idle pages back.
  void enforce(int64_t reserve_bytes, Margin margin = Margin::whole);
  /// Whether the reserve fits beside what the pool has in use.
  bool has_room_for(int64_t reserve_bytes) const;

  /// Gives idle memory back, and measures the work. Nothing if it does not fit, or if the process fills the budget.
  std::optional<Rehearsal> rehearse(int64_t reserve_bytes, const std::function<void()>& work);

  /// The same work beside the code and heap that later rehearsals have brought in, and beside a larger reserve.
  Rehearsal as_of_now(const Rehearsal& rehearsal, int64_t more_reserve_bytes = 0) const;

  /// The peak so far, with room for what another process would differ by, and at most the budget.
  int64_t planned_for_peak_so_far();
  /// The most that the process has used on the device.
  int64_t peak_bytes();
  /// The warning `over-budget`, if that has passed the budget.
  std::optional<Diagnostic> excess();

 private:
  void begin_measuring();
  int64_t pool_cap(int64_t reserve_bytes, Margin margin = Margin::whole) const;

  c10::Device device_;
  int64_t bytes_;
  int64_t outside_pool_bytes_ = 0;  ///< code, labels and small blocks, with no loader running
  int64_t peak_bytes_ = 0;
};

/// Makes a device's allocator fail rather than hold more than `bytes`.
using MemoryCap = void (*)(c10::Device device, int64_t bytes);

/// LibTorch has no call for this that spans its devices. The build links one of the two files in cuda/.
std::map<c10::DeviceType, MemoryCap>& memory_caps();

}  // namespace lanner
