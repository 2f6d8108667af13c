#pragma once

#include "lanner/runtime/tensor.h"

// Copies between the host and a device that do not wait for the device's queued work.

namespace lanner {

/// Host memory that the device can copy to and from on its own.
Tensor transfer_buffer(at::IntArrayRef shape, at::ScalarType type, Device device);

/// to_device for a large transfer_buffer. The copy overlaps the work that is queued already.
Tensor to_device_beside(const Tensor& buffer, Device device);

/// A dense host tensor that has the values after finish_downloads.
Tensor begin_download(const Tensor& tensor);
/// Waits for all of the device's queued work.
void finish_downloads(Device device);

}  // namespace lanner
