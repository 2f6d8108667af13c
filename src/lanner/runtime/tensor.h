#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <span>
#include <vector>

namespace lanner {

using Tensor = at::Tensor;
using Device = c10::Device;

/// A host tensor on `device`. It does not wait for the device, so the host tensor must not change afterwards.
inline Tensor to_device(const Tensor& host, Device device) {
  return (device.is_cuda() ? host.pin_memory() : host).to(device, host.scalar_type(), true);
}

/// A copy of host values on `device`. `shape` may hold one -1, and defaults to a vector.
template <typename T>
Tensor upload(const std::vector<T>& values, Device device, at::IntArrayRef shape = {}) {
  const Tensor host = at::empty({std::ssize(values)}, c10::CppTypeToScalarType<T>::value);
  std::ranges::copy(values, host.template data_ptr<T>());
  return to_device(shape.empty() ? host : host.view(shape), device);
}

/// A dense host tensor with the same values. On another device this waits for all queued work.
inline Tensor download(const Tensor& tensor) { return tensor.detach().cpu().contiguous(); }

/// The values of a dense host tensor, valid while it lives.
template <typename T>
std::span<const T> values_of(const Tensor& host) {
  return {host.const_data_ptr<T>(), static_cast<size_t>(host.numel())};
}

// Copies between the host and a device that do not wait for the device's queued work.

/// Host memory that the device can copy to and from on its own.
Tensor transfer_buffer(at::IntArrayRef shape, at::ScalarType type, Device device);

/// to_device for a large transfer_buffer. The copy overlaps the work that is queued already.
Tensor to_device_beside(const Tensor& buffer, Device device);

/// A dense host tensor that has the values after finish_downloads.
Tensor begin_download(const Tensor& tensor);
/// Waits for all of the device's queued work.
void finish_downloads(Device device);

}  // namespace lanner
