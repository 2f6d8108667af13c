#include "lanner/runtime/budget.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>

#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/memory/pool.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

/// For what grows after the rehearsal. A part of it is kept free at every step, and the pool may take the rest.
constexpr int64_t margin_bytes = 24 * mebibyte;
constexpr int64_t step_margin_bytes = 8 * mebibyte;
/// For the code that a run pages in as it goes, unless there is more already.
constexpr int64_t least_code_bytes = 64 * mebibyte;

int64_t outside_pool_now() { return resident_bytes() - host_pool().usage().resident_bytes; }

/// In coarse steps, so that two processes that do the same work come to the same figure, and so to the same plan.
int64_t outside_pool_to_plan_for() {
  const auto rounded_up = [](int64_t bytes, int64_t step) { return (bytes + step - 1) / step * step; };
  ::malloc_trim(0);
  const int64_t code = resident_file_bytes();
  return rounded_up(outside_pool_now() - code, Budget::heap_step_bytes) +
         std::max(least_code_bytes, rounded_up(code, Budget::code_step_bytes));
}

enum class WhenFull : uint8_t { go_on, fail };

/// Code and heap grow during the work too, so the pool keeps to what they leave of the budget.
void cap_pool(int64_t cap, int64_t budget, WhenFull when_full) {
  // Some of ATen's operators take scratch from malloc, which grows with their tensors. Idle pages leave room for it.
  const int64_t spare = std::max(step_margin_bytes, budget / 64);
  host_pool().set_cap(cap, [=, left = budget, since_look = Stopwatch(1)](int64_t resident, int64_t used) mutable {
    const bool may_fail = when_full == WhenFull::fail;
    // A look takes some tens of microseconds, which a run with ample room is spared.
    if ((may_fail || std::max(resident, used) > std::min(cap, left) / 2) && since_look.seconds() > 0.004) {
      left = budget - std::max<int64_t>(0, resident_bytes() - resident);
      since_look = Stopwatch();
    }
    if (may_fail && used > left - step_margin_bytes) throw OutOfMemory();
    return left - spare;
  });
}

c10::DeviceAllocator& allocator_of(c10::Device device) { return *c10::getDeviceAllocator(device.type()); }

c10::CachingAllocator::Stat reserved_on(c10::Device device) {
  if (!allocator_of(device).initialized()) return {};
  return allocator_of(device).getDeviceStats(device.index()).reserved_bytes[0];
}

void cap_device(c10::Device device, int64_t bytes) {
  if (memory_caps().contains(device.type())) memory_caps().at(device.type())(device, bytes);
}

}  // namespace

int64_t usable_bytes(c10::Device device) {
  if (device.is_cpu()) return available_memory_bytes() + resident_bytes();
  return static_cast<int64_t>(allocator_of(device).getMemoryInfo(device.index()).first) + reserved_on(device).current;
}

Budget::Budget(c10::Device device, int64_t bytes) : device_(device), bytes_(bytes) {
  cap_device(device, bytes);
  begin_measuring();
  enforce(0);
  peak_bytes_ = 0;  // what the device held earlier was another run's
}

Budget::~Budget() {
  host_pool().set_cap(Pool::no_cap);
  // This fails on a device that is lost, which has no use for a cap anyway.
  try {
    cap_device(device_, Pool::no_cap);
  } catch (const std::exception&) {
    return;
  }
}

int64_t Budget::pool_cap(int64_t reserve_bytes, Margin margin) const {
  const int64_t planned =
      outside_pool_bytes_ + reserve_bytes + (margin == Margin::whole ? margin_bytes : step_margin_bytes);
  return bytes_ - std::max(margin == Margin::none ? 0 : planned, outside_pool_now() + step_margin_bytes);
}

void Budget::enforce(int64_t reserve_bytes, Margin margin) {
  if (device_.is_cpu()) cap_pool(pool_cap(reserve_bytes, margin), bytes_, WhenFull::go_on);
}

bool Budget::has_room_for(int64_t reserve_bytes) const {
  return !device_.is_cpu() || pool_cap(reserve_bytes) >= host_pool().usage().used_bytes;
}

void Budget::begin_measuring() {
  if (device_.is_cpu()) {
    host_pool().reset_peak();
    outside_pool_bytes_ = outside_pool_to_plan_for();
  } else if (allocator_of(device_).initialized()) {
    peak_bytes();
    allocator_of(device_).emptyCache();
    allocator_of(device_).resetPeakStats(device_.index());
  }
}

std::optional<Rehearsal> Budget::rehearse(int64_t reserve_bytes, const std::function<void()>& work) {
  begin_measuring();
  const bool on_cpu = device_.is_cpu();
  const int64_t cap = pool_cap(reserve_bytes);
  if (on_cpu) cap_pool(cap, bytes_, WhenFull::fail);
  const auto afterwards = c10::make_scope_exit([&] {
    if (on_cpu) cap_pool(cap, bytes_, WhenFull::go_on);
  });
  const int64_t held = on_cpu ? host_pool().usage().used_bytes : reserved_on(device_).current;
  if (!has_room_for(reserve_bytes) || !has_memory_for(work)) return std::nullopt;
  const int64_t peak = on_cpu ? host_pool().usage().peak_used_bytes : reserved_on(device_).peak;
  if (on_cpu) outside_pool_bytes_ = outside_pool_to_plan_for();
  const int64_t beside = on_cpu ? outside_pool_bytes_ + reserve_bytes + margin_bytes : 0;
  if (beside + peak > bytes_) return std::nullopt;
  return Rehearsal{.needed_bytes = beside + peak,
                   .planned_bytes = std::min(bytes_, beside + (on_cpu ? Pool::resident_limit(peak) : peak)),
                   .own_bytes = std::max<int64_t>(1, peak - held),
                   .outside_bytes = outside_pool_bytes_};
}

Rehearsal Budget::as_of_now(const Rehearsal& rehearsal, int64_t more_reserve_bytes) const {
  if (!device_.is_cpu()) return rehearsal;
  const int64_t grown = std::max<int64_t>(0, outside_pool_bytes_ - rehearsal.outside_bytes);
  return {.needed_bytes = rehearsal.needed_bytes + grown + more_reserve_bytes,
          .planned_bytes = std::min(bytes_, rehearsal.planned_bytes + grown + more_reserve_bytes),
          .own_bytes = rehearsal.own_bytes,
          .outside_bytes = rehearsal.outside_bytes + grown};
}

int64_t Budget::planned_for_peak_so_far() {
  return std::min(bytes_, peak_bytes() + (device_.is_cpu() ? step_margin_bytes : 0));
}

std::optional<Diagnostic> Budget::excess() {
  if (peak_bytes() <= bytes_) return std::nullopt;
  return Diagnostic{
      .code = "over-budget",
      .severity = Severity::warning,
      .message = fmt::format("the process has had {} of memory at its peak, which is over the budget of {}",
                             format_bytes(peak_bytes_), format_bytes(bytes_)),
      .help = "the result is sound; where the budget is a hard limit, leave that much more room"};
}

int64_t Budget::peak_bytes() {
  return peak_bytes_ = std::max(peak_bytes_, device_.is_cpu() ? peak_resident_bytes() : reserved_on(device_).peak);
}

}  // namespace lanner
