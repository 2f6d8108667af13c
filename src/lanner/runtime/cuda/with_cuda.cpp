#include <c10/cuda/CUDACachingAllocator.h>

#include "lanner/runtime/budget.h"

namespace lanner {
namespace {

void cap_cuda(c10::Device device, int64_t bytes) {
  c10::DeviceAllocator& allocator = *c10::getDeviceAllocator(c10::kCUDA);
  const auto total = static_cast<double>(allocator.getMemoryInfo(device.index()).second);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), device.index());
}

}  // namespace

std::map<c10::DeviceType, MemoryCap>& memory_caps() {
  static std::map<c10::DeviceType, MemoryCap> caps{{c10::kCUDA, cap_cuda}};
  return caps;
}

}  // namespace lanner
