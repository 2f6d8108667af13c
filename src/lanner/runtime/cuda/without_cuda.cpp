#include "lanner/runtime/budget.h"
#include "lanner/runtime/host_queue.h"

namespace lanner {

std::map<c10::DeviceType, MemoryCap>& memory_caps() {
  static std::map<c10::DeviceType, MemoryCap> caps;
  return caps;
}

std::map<c10::DeviceType, HostQueue>& host_queues() {
  static std::map<c10::DeviceType, HostQueue> queues;
  return queues;
}

}  // namespace lanner
