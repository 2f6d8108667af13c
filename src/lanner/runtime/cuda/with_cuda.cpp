// Nothing here names a symbol of a CUDA library, so the program also loads beside a LibTorch that has none.

#include <c10/cuda/CUDACachingAllocator.h>

#include "lanner/machine/library.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/host_queue.h"

namespace lanner {
namespace {

void cap_cuda(c10::Device device, int64_t bytes) {
  auto& allocator = static_cast<c10::cuda::CUDACachingAllocator::CUDAAllocator&>(*c10::getDeviceAllocator(c10::kCUDA));
  const auto total = static_cast<double>(allocator.getMemoryInfo(device.index()).second);
  allocator.setMemoryFraction(std::min(1.0, static_cast<double>(bytes) / total), device.index());
}

void queue_on_cuda(c10::Device device, void (*function)(void*), void* argument) {
  static const Library driver("libcuda.so.1");
  static const Library torch_cuda("libtorch_cuda.so");
  void* stream = nullptr;
  TORCH_CHECK(torch_cuda.call("aoti_torch_get_current_cuda_stream", int32_t{device.index()}, &stream) == 0,
              "LibTorch did not tell its current stream");
  const int status = driver.call("cuLaunchHostFunc", stream, function, argument);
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
