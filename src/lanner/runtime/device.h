#pragma once

#include <c10/core/Device.h>

#include <exception>
#include <functional>
#include <string>

#include "lanner/base/observer.h"
#include "lanner/machine/gpu.h"

namespace lanner {

/// Starts no device.
TorchBuild torch_build();
/// This machine's GPUs and this build, probed once.
const GpuFacts& gpu_facts();
/// Null for what is not a GPU that CUDA lists.
const Gpu* gpu_of(c10::Device device);

/// Under "auto", warns of the causes and that the CPU is used. For a device that was asked for, throws them.
void give_up_on_gpu(const std::string& name, Diagnostics causes, const Observer& observer);

/// Starts the device, and makes it this thread's.
void open_device(c10::Device device);

/// A GPU must pass the test.
/// `name` is "auto", "cpu", "cuda", "cuda:N", or that of another registered LibTorch device.
c10::Device choose_device(const std::string& name, const Observer& observer, const GpuTest& test);

/// For the whole process: fp32 is never rounded to TF32, and if asked, every operator sums in a fixed order.
void set_arithmetic(bool deterministic);

/// What a failure of tensor work calls for.
enum class Fault : uint8_t {
  out_of_memory,    ///< the same work can be tried in smaller pieces
  device_poisoned,  ///< only a new process can use the device again
  other,
};

Fault classify(const std::exception& error);

/// Does `work`. False if it ran out of memory; any other failure is passed on.
bool has_memory_for(const std::function<void()>& work);

}  // namespace lanner
