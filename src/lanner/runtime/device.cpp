#include "lanner/runtime/device.h"

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <opencv2/core.hpp>
#include <torch/version.h>

#include "lanner/machine/gpu.h"
#include "lanner/machine/library.h"

namespace lanner {
namespace {

int device_count(c10::DeviceType type) {
  return c10::impl::hasDeviceGuardImpl(type) ? c10::impl::getDeviceGuardImpl(type)->deviceCount() : 0;
}

void warn_of(Diagnostics causes, const Observer& observer) {
  for (Diagnostic& cause : causes) {
    cause.severity = Severity::warning;
    observer.diagnostic(cause);
  }
}

c10::Device automatic_device(const Observer& observer, const GpuTest& test) {
  const auto [index, causes] = choose_gpu(gpu_facts(), test);
  if (index >= 0) {
    warn_of(causes, observer);
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
  }
  if (!causes.empty()) give_up_on_gpu("auto", causes, observer);
  return c10::kCPU;
}

void require_gpu(const std::string& name, c10::Device device, const Observer& observer, const GpuTest& test) {
  if (const Gpu* gpu = gpu_of(device)) {
    Gpu tried = *gpu;
    if (!diagnose_gpu(gpu_facts(), tried)) tried.trial = test(tried);
    if (const auto cause = diagnose_gpu(gpu_facts(), tried)) give_up_on_gpu(name, {*cause}, observer);
    return;
  }
  if (const Diagnostics causes = diagnose_gpus(gpu_facts()); !causes.empty()) give_up_on_gpu(name, causes, observer);
  fail(Failure::machine, "no-device",
       fmt::format("cannot use {}: {}{}", name,
                   gpu_facts().gpus.empty() ? "no NVIDIA GPU was found" : "there is no such GPU",
                   gpu_facts().build.cuda == 0 ? ", and this LibTorch is a CPU-only build" : ""),
       gpu_facts().gpus.empty() && gpu_facts().in_container
           ? "if the host has one, start the container with `--gpus all`; or add --device cpu"
           : "choose a device that `lanner doctor` lists, or add --device cpu");
}

/// A backward pass that throws leaves its waiting nodes in this thread's queue, and they hold the whole graph with its
/// activations. The next pass discards them, so a tiny one is run.
void drop_abandoned_backward_pass() {
  const c10::AutoGradMode with_gradients(true);
  at::zeros({}).requires_grad_().neg().backward();
}

}  // namespace

TorchBuild torch_build() {
  TorchBuild build{.version = TORCH_VERSION, .installer = installer_of(Library("libc10.so").file().parent_path())};
  const at::CUDAHooksInterface& cuda = at::detail::getCUDAHooks();
  // A build for AMD's cards takes CUDA's place among LibTorch's devices.
  if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA) || cuda.hasROCM()) return build;
  build.cuda = static_cast<int>(cuda.versionCUDART());
  build.cudnn = cuda.compiledWithCuDNN() ? static_cast<int>(cuda.versionRuntimeCuDNN()) : 0;
  read_architectures(Library("libtorch_cuda.so").file(), build);
  return build;
}

const GpuFacts& gpu_facts() {
  static const GpuFacts facts = [] {
    GpuFacts found = read_gpu_files();
    found.build = torch_build();
    ask_gpu_driver(found);
    return found;
  }();
  return facts;
}

const Gpu* gpu_of(c10::Device device) {
  if (!device.is_cuda()) return nullptr;
  const auto found = std::ranges::find(gpu_facts().gpus, device.index(), &Gpu::cuda_index);
  return found == gpu_facts().gpus.end() ? nullptr : &*found;
}

void give_up_on_gpu(const std::string& name, Diagnostics causes, const Observer& observer) {
  if (name != "auto") {
    causes.push_back({.code = "no-device", .message = "cannot use " + name, .help = "or add --device cpu"});
    throw Error(Failure::machine, causes);
  }
  causes.push_back({.code = "gpu-not-used",
                    .message = "no GPU can be used, so the CPU is",
                    .help = "--device cpu chooses it without a warning"});
  warn_of(causes, observer);
}

void set_arithmetic(bool deterministic) {
  at::Context& context = at::globalContext();
  context.setAllowTF32CuDNN(false);
  context.setAllowTF32CuBLAS(false);
  context.setBenchmarkCuDNN(false);
  context.setDeterministicCuDNN(deterministic);
  context.setDeterministicAlgorithms(deterministic, false);
  context.setDeterministicFillUninitializedMemory(false);
  if (deterministic) ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);
}

void open_device(c10::Device device) {
  if (device.is_cpu()) return;
  if (device.is_cuda()) at::globalContext().lazyInitDevice(c10::kCUDA);
  c10::impl::getDeviceGuardImpl(device.type())->setDevice(device);
}

c10::Device choose_device(const std::string& name, const Observer& observer, const GpuTest& test) {
  if (name == "auto") return automatic_device(observer, test);
  c10::Device device = c10::kCPU;
  try {
    device = c10::Device(name);
  } catch (const c10::Error&) {
    fail(Failure::usage, "bad-value", fmt::format("--device {} does not name one device", name),
         "use auto, cpu, cuda or cuda:N; only `train` takes a list");
  }
  if (device.is_cpu()) return c10::kCPU;
  if (!device.has_index()) device.set_index(0);
  if (device.is_cuda()) {
    require_gpu(name, device, observer, test);
  } else if (device.is_meta() || device.index() >= device_count(device.type())) {
    fail(Failure::machine, "no-device", fmt::format("cannot use {}: LibTorch has no such device", name),
         "use auto, cpu or cuda");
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
  // cuBLAS and cuDNN take some memory of their own, and say so only in words. LibTorch passes over each way of
  // convolving whose workspace does not fit, and then says only that it has found none.
  constexpr std::array<std::string_view, 4> phrases{"_STATUS_ALLOC_FAILED", "_ALLOCATION_FAILED",
                                                    "unable to find an engine", "find a valid cuDNN algorithm"};
  const std::string_view text = error.what();
  const auto is_said = [&](std::string_view phrase) { return text.find(phrase) != std::string_view::npos; };
  return std::ranges::any_of(phrases, is_said) ? Fault::out_of_memory : Fault::other;
}

bool has_memory_for(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    if (classify(error) != Fault::out_of_memory) throw;
  }
  drop_abandoned_backward_pass();
  return false;
}

}  // namespace lanner
