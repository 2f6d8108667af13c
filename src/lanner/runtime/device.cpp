#include "lanner/runtime/device.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <opencv2/core.hpp>

#include "lanner/base/files.h"

namespace lanner {
namespace {

int device_count(c10::DeviceType type) {
  return c10::impl::hasDeviceGuardImpl(type) ? c10::impl::getDeviceGuardImpl(type)->deviceCount() : 0;
}

std::string why_no_gpu() {
  return c10::impl::hasDeviceGuardImpl(c10::kCUDA) ? "LibTorch finds no such device"
                                                   : "this LibTorch is a CPU-only build";
}

constexpr const char* gpu_help = "build against a CUDA LibTorch that fits the card and its driver, or add --device cpu";

}  // namespace

c10::Device choose_device(const std::string& name, const Observer& observer) {
  if (name == "auto") {
    if (device_count(c10::kCUDA) > 0) return {c10::kCUDA, 0};
    if (fs::exists("/dev/nvidiactl")) {
      observer.diagnostic(
          {.code = "gpu-not-used",
           .severity = Severity::warning,
           .message = fmt::format("this machine has an NVIDIA GPU, but {}; using the CPU", why_no_gpu()),
           .help = gpu_help});
    }
    return c10::kCPU;
  }
  c10::Device device = c10::kCPU;
  try {
    device = c10::Device(name);
  } catch (const c10::Error&) {
    fail(Failure::usage, "bad-value", fmt::format("--device {} does not name one device", name),
         "use auto, cpu, cuda or cuda:N; a run uses one device");
  }
  if (device.is_cpu()) return c10::kCPU;
  if (!device.has_index()) device.set_index(0);
  if (device.is_meta() || device.index() >= device_count(device.type())) {
    fail(Failure::machine, "no-device", fmt::format("cannot use {}: {}", name, why_no_gpu()), gpu_help);
  }
  return device;
}

Fault classify(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return Fault::out_of_memory;
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr) return Fault::out_of_memory;
  if (const auto* opencv = dynamic_cast<const cv::Exception*>(&error)) {
    return opencv->code == cv::Error::StsNoMem ? Fault::out_of_memory : Fault::other;
  }
  if (const auto* device = dynamic_cast<const c10::AcceleratorError*>(&error)) {
    constexpr int cuda_allocation_failed = 2;
    return device->get_error_code() == cuda_allocation_failed ? Fault::out_of_memory : Fault::device_poisoned;
  }
  return Fault::other;
}

bool has_memory_for(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    if (classify(error) != Fault::out_of_memory) throw;
    return false;
  }
}

}  // namespace lanner
