#include "lanner/runtime/budget.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <malloc.h>

#include <algorithm>

#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/memory/pool.h"

namespace lanner {
namespace {

/// For what grows outside the pool within one step.
constexpr int64_t margin_bytes = 24 * mebibyte;
/// For LibTorch's code, which the first rehearsal pages in as it goes.
constexpr int64_t unloaded_code_bytes = 48 * mebibyte;

int64_t outside_pool_now() { return resident_bytes() - host_pool().usage().resident_bytes; }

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

Budget::Budget(c10::Device device, int64_t bytes)
    : device_(device), bytes_(bytes), outside_at_start_bytes_(outside_pool_now()) {
  cap_device(device, bytes);
  begin_rehearsal(0);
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

void Budget::enforce(int64_t loader_bytes) {
  if (!device_.is_cpu()) return;
  host_pool().set_cap(bytes_ - margin_bytes - std::max(outside_pool_bytes_ + loader_bytes, outside_pool_now()));
}

void Budget::begin_rehearsal(int64_t loader_bytes) {
  if (device_.is_cpu()) {
    host_pool().reset_peak();
    held_bytes_ = host_pool().usage().used_bytes;
    ::malloc_trim(0);
    outside_pool_bytes_ = std::max(outside_pool_now(), outside_at_start_bytes_ + unloaded_code_bytes);
    enforce(loader_bytes);
  } else if (allocator_of(device_).initialized()) {
    peak_bytes();
    allocator_of(device_).emptyCache();
    allocator_of(device_).resetPeakStats(device_.index());
    held_bytes_ = reserved_on(device_).current;
  }
}

int64_t Budget::end_rehearsal(int64_t loader_bytes) {
  if (!device_.is_cpu()) return rehearsed_bytes_ = reserved_on(device_).peak;
  outside_pool_bytes_ = outside_pool_now();
  rehearsed_bytes_ = host_pool().usage().peak_used_bytes;
  enforce(loader_bytes);
  const int64_t beside = outside_pool_bytes_ + loader_bytes;
  return beside +
         std::max(rehearsed_bytes_, std::min(Pool::resident_limit(rehearsed_bytes_), bytes_ - margin_bytes - beside));
}

int64_t Budget::needed_bytes(int64_t loader_bytes) const {
  if (!device_.is_cpu()) return rehearsed_bytes_;
  return rehearsed_bytes_ + std::max(outside_pool_bytes_, outside_at_start_bytes_ + unloaded_code_bytes) +
         loader_bytes + margin_bytes;
}

int64_t Budget::room_in_rehearsals(int64_t loader_bytes) const {
  return 1 + std::max<int64_t>(0, bytes_ - needed_bytes(loader_bytes)) /
                 std::max<int64_t>(1, rehearsed_bytes_ - held_bytes_);
}

int64_t Budget::peak_bytes() {
  return peak_bytes_ = std::max(peak_bytes_, device_.is_cpu() ? peak_resident_bytes() : reserved_on(device_).peak);
}

}  // namespace lanner
