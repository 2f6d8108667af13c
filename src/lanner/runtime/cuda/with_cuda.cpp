#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "lanner/machine/library.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/host_queue.h"

namespace lanner {
namespace {

void cap_cuda(c10::Device device, int64_t bytes) {
  c10::DeviceAllocator& allocator = *c10::getDeviceAllocator(c10::kCUDA);
  const auto total = static_cast<double>(allocator.getMemoryInfo(device.index()).second);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), device.index());
}

void queue_on_cuda(c10::Device device, void (*function)(void*), void* argument) {
  static const Library driver("libcuda.so.1");
  const int status =
      driver.call("cuLaunchHostFunc", c10::cuda::getCurrentCUDAStream(device.index()).stream(), function, argument);
  TORCH_CHECK(status == 0, "CUDA error ", status, " in cuLaunchHostFunc");
}

}  // namespace

std::map<c10::DeviceType, MemoryCap>& memory_caps() {
  static std::map<c10::DeviceType, MemoryCap> caps{{c10::kCUDA, cap_cuda}};
  return caps;
}

std::map<c10::DeviceType, HostQueue>& host_queues() {
  static std::map<c10::DeviceType, HostQueue> queues{{c10::kCUDA, queue_on_cuda}};
  return queues;
}

}  // namespace lanner
