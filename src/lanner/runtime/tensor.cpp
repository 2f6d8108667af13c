#include "lanner/runtime/tensor.h"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <unordered_map>

namespace lanner {

Tensor transfer_buffer(at::IntArrayRef shape, at::ScalarType type, Device device) {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(device.is_cuda()));
}

Tensor to_device_beside(const Tensor& buffer, Device device) {
  if (device.is_cpu()) return buffer;
  const c10::impl::VirtualGuardImpl backend(device.type());
  // Always the same one, since the allocator keeps memory for each stream.
  thread_local std::unordered_map<Device, c10::Stream> side_streams;
  const c10::Stream side = side_streams.try_emplace(device, backend.getStreamFromGlobalPool(device)).first->second;
  const c10::Stream main = backend.getStream(device);
  Tensor copy;
  {
    const c10::StreamGuard on_side(side);
    copy = to_device(buffer, device);
  }
  c10::Event arrived(device.type());
  arrived.record(side);
  arrived.block(main);
  backend.recordDataPtrOnStream(copy.storage().data_ptr(), main);
  return copy;
}

Tensor begin_download(const Tensor& tensor) {
  if (tensor.is_cpu()) return download(tensor);
  return transfer_buffer(tensor.sizes(), tensor.scalar_type(), tensor.device())
      .copy_(tensor.detach().contiguous(), true);
}

void finish_downloads(Device device) {
  if (device.is_cpu()) return;
  const c10::impl::VirtualGuardImpl backend(device.type());
  backend.synchronizeStream(backend.getStream(device));
}

}  // namespace lanner
