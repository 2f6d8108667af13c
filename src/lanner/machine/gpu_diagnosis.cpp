#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "lanner/base/units.h"
#include "lanner/machine/gpu.h"

namespace lanner {
namespace {

using Cause = std::optional<Diagnostic>;

constexpr int turing = 75;
constexpr int blackwell = 100;
constexpr int oldest_capability = 50;
constexpr int first_cudnn_from_turing = 91100;

Cause cause(std::string code, std::string message, std::string help) {
  return Diagnostic{.code = std::move(code), .message = std::move(message), .help = std::move(help)};
}

int driver_branch(const GpuFacts& facts) { return static_cast<int>(std::strtol(facts.driver.c_str(), nullptr, 10)); }

/// The newest major version of CUDA that the driver runs.
int driver_major(const GpuFacts& facts) {
  const int branch = driver_branch(facts);
  return facts.driver_cuda > 0 ? facts.driver_cuda / 1000 : branch >= 580 ? 13 : branch >= 525 ? 12 : 11;
}

std::string driver_advice(const Gpu& gpu, int cuda) {
  const int branch = cuda >= 13000 ? 580 : 525;
  if (gpu.capability >= turing) return fmt::format("install NVIDIA's driver {} or newer", branch);
  return fmt::format("install NVIDIA's driver {} to 580, the last for this card", branch);
}

/// Of the builds that this way of installing offers, the CUDA version of the one for this card and driver.
int cuda_for(const GpuFacts& facts, const Gpu& gpu) {
  if (gpu.capability >= turing && driver_major(facts) >= 13) return 13000;
  if (facts.build.installer != Installer::pip) return 12090;
  if (gpu.capability < blackwell) return 12060;
  const bool has_cuda_12_8 = facts.build.version.starts_with("2.10.") || facts.build.version.starts_with("2.11.");
  return has_cuda_12_8 ? 12080 : 13000;
}

std::string change_of_build(const TorchBuild& build, int cuda) {
  if (build.installer == Installer::make) return fmt::format("rebuild with `make CUDA={}`", cuda_text(cuda));
  if (build.installer == Installer::conda)
    return fmt::format("install the package that `make conda-package CUDA={}` builds", cuda_text(cuda));
  // cuDNN's and NCCL's packages for CUDA 12 and 13 write the same files, so those that are there may be the other's.
  return fmt::format(
      "run `pip install --force-reinstall torch=={0}+{1} --index-url https://download.pytorch.org/whl/{1}`",
      build.version, fmt::format("cu{}{}", cuda / 1000, cuda % 1000 / 10));
}

std::string build_advice(const GpuFacts& facts, const Gpu& gpu) {
  if (gpu.capability < oldest_capability) return "no LibTorch supports so old a card: add --device cpu";
  const int cuda = cuda_for(facts, gpu);
  std::string build = change_of_build(facts.build, cuda);
  if (driver_major(facts) >= cuda / 1000) return build;
  return fmt::format("{}, and {}", driver_advice(gpu, cuda), build);
}

/// Where the build is already the one that suits best.
std::string newer_advice(const TorchBuild& build) {
  return fmt::format(
      "install the newest driver, which can compile for it, or {}",
      build.installer == Installer::pip ? "upgrade torch and install Lanner again" : "build against a newer LibTorch");
}

std::string architectures_text(const TorchBuild& build, std::string_view between) {
  std::vector<std::string> built;
  for (const int capability : build.cubins) built.push_back(capability_text(capability));
  return built.empty() ? "cards that it does not name" : fmt::format("{}", fmt::join(built, between));
}

bool torch_has_code(const GpuFacts& facts, const Gpu& gpu) {
  const TorchBuild& build = facts.build;
  const auto runs = [&](int built) { return built / 10 == gpu.capability / 10 && built <= gpu.capability; };
  const auto compiles = [&](int built) { return built <= gpu.capability && facts.driver_cuda >= build.cuda; };
  return build.cuda > 0 &&
         (build.cubins.empty() || std::ranges::any_of(build.cubins, runs) || std::ranges::any_of(build.ptx, compiles));
}

Cause wrong_build(const GpuFacts& facts, const Gpu& gpu) {
  const TorchBuild& build = facts.build;
  const std::string card = fmt::format("the {} has compute capability {}", gpu.name, capability_text(gpu.capability));
  if (build.cuda == 0) {
    return cause("cpu-only-build",
                 fmt::format("this machine has a {}, but {}", gpu.name,
                             build.installer == Installer::pip ? "the torch that is installed is for the CPU only"
                                                               : "this Lanner was built with a CPU-only LibTorch"),
                 build_advice(facts, gpu));
  }
  if (!torch_has_code(facts, gpu) || gpu.trial.cuda_error == 209 || gpu.trial.cuda_error == 222) {
    return cause("no-kernel-image",
                 fmt::format("{}, but this CUDA {} build has code only for {}", card, cuda_text(build.cuda),
                             architectures_text(build, ", ")),
                 gpu.capability >= turing && cuda_for(facts, gpu) == build.cuda ? newer_advice(build)
                                                                                : build_advice(facts, gpu));
  }
  if (!has_code_for(facts, gpu)) {
    return cause("no-kernel-image",
                 fmt::format("{}, but cuDNN {} has code only from 7.5 on", card, cudnn_text(build.cudnn)),
                 build_advice(facts, gpu) + ", which takes cuDNN 9.10");
  }
  if (driver_major(facts) >= build.cuda / 1000 && gpu.trial.cuda_error != 35) return std::nullopt;
  return cause("driver-too-old",
               fmt::format("driver {} is too old for this CUDA {} build", facts.driver, cuda_text(build.cuda)),
               driver_major(facts) == 12 && build.cuda >= 13000 && cuda_for(facts, gpu) < 13000
                   ? build_advice(facts, gpu)
                   : driver_advice(gpu, build.cuda));
}

Cause driver_mismatch() {
  return cause("driver-mismatch", "the driver's libraries and its kernel module are of different versions",
               "reboot, if the driver has just been upgraded; else remove the libcuda that does not belong to it");
}

Cause hidden(const GpuFacts& facts) {
  if (facts.cuda_visible_devices) {
    return cause("gpu-hidden",
                 fmt::format("CUDA_VISIBLE_DEVICES is \"{}\", which leaves no GPU", *facts.cuda_visible_devices),
                 "unset it, or in a cluster's job ask for a GPU, as with --gpus 1");
  }
  return cause("gpu-hidden", "the driver works, but gives this process no GPU",
               facts.in_container ? "start the container with `--gpus all`"
                                  : "in a cluster's job, ask for a GPU, as with --gpus 1");
}

Cause busy(const Gpu& gpu, const std::string& how) {
  const std::string holders = holders_text(gpu);
  return cause("gpu-busy", fmt::format("the {} {}{}", gpu.name, how, holders.empty() ? "" : ": " + holders),
               gpu.compute_mode == 2 ? "have an administrator run `nvidia-smi -c DEFAULT`"
                                     : "stop what holds it, or choose another card with --device");
}

/// The driver's codes and the runtime's are the same.
Cause cuda_failure(const GpuFacts& facts, const Gpu& gpu, int code) {
  switch (code) {
    case 2:
      return busy(gpu, fmt::format("has only {} free", format_bytes(gpu.free_bytes)));
    case 46:
      return busy(gpu, "is in use, and admits no other process");
    case 100:
      return hidden(facts);
    case 34:
      return cause("driver-incomplete", "the libcuda that was loaded is the toolkit's stub, not the driver's",
                   "take the folder called stubs out of LD_LIBRARY_PATH");
    case 802:
      return cause("driver-incomplete", "CUDA error 802: the fabric manager is not running",
                   "have an administrator start nvidia-fabricmanager");
    case 803:
      return driver_mismatch();
    case 804:
      return cause("driver-mismatch",
                   "CUDA error 804: a forward-compatibility libcuda was loaded, which this card does not support",
                   "remove the cuda-compat package from the container");
    case 30:
    case 999:
      if (!facts.has_uvm) {
        return cause("driver-stuck", "CUDA error 999: /dev/nvidia-uvm is missing",
                     "run `nvidia-modprobe -u -c 0` on the host, then start any container again");
      }
      return cause("driver-stuck", "CUDA error 999: the driver is in a bad state, as it often is after a suspend",
                   "run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm` on the host, or reboot");
    default:
      return cause("gpu-failed",
                   fmt::format("the {} failed its test: {}", gpu.name,
                               gpu.trial.message.empty() ? fmt::format("CUDA error {}", code) : gpu.trial.message),
                   "look for faults in `nvidia-smi` and `dmesg`, or add --device cpu");
  }
}

Cause hung(const std::string& what) {
  return cause("gpu-hung", what + " gave no answer", "reboot, and look for Xid errors in `dmesg`");
}

/// NVIDIA's images set the variable to "all" wherever they run, so only a list of cards shows a wish for one.
bool names_cards(const std::optional<std::string>& visible_devices) {
  constexpr std::array no_list{"", "all", "none", "void"};
  return std::ranges::count(no_list, visible_devices.value_or("")) == 0;
}

/// Where no card can be seen.
Cause missing_gpu(const GpuFacts& facts) {
  if (facts.probe_timed_out) return hung("the NVIDIA driver");
  if (facts.nvml_status == 18) return driver_mismatch();
  if (facts.nvml_status == 4 || facts.nvml_status == 17) {
    return cause("gpu-hidden", "the system denies this process its GPUs",
                 facts.in_container ? "start the container with `--gpus all`"
                                    : "ask for a GPU in the cluster's job, or for access to /dev/nvidia0");
  }
  if (facts.nvml_status == 999 && facts.in_container) {
    return cause("container-without-gpu", "this container has lost its GPU, as when the host reloads its services",
                 "restart the container");
  }
  if (facts.nvml_status == 15 || facts.nvml_status == 999) return hung("the GPU");
  if (facts.nvml_status == 0 && (facts.has_hardware || facts.in_container)) return hidden(facts);
  if (facts.in_container && (facts.has_hardware || names_cards(facts.nvidia_visible_devices))) {
    return cause("container-without-gpu", "this container was started without a GPU",
                 "start it with `docker run --gpus all`; if Docker refuses that, run `lanner doctor` on the host");
  }
  if (!facts.has_hardware) return std::nullopt;
  return cause("no-driver", "this machine has an NVIDIA card, but NVIDIA's driver is not loaded",
               "install it and reboot; a card older than the GTX 16 series needs 580 or older");
}

}  // namespace

bool has_code_for(const GpuFacts& facts, const Gpu& gpu) {
  return torch_has_code(facts, gpu) && (gpu.capability >= turing || facts.build.cudnn < first_cudnn_from_turing);
}

Cause diagnose_gpu(const GpuFacts& facts, const Gpu& gpu) {
  if (Cause found = wrong_build(facts, gpu)) return found;
  if (!facts.cuda_status) {
    return cause("driver-incomplete", "the GPU can be seen, but the driver's libcuda.so.1 is missing",
                 facts.in_container ? "start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility"
                                    : "install the driver's CUDA library");
  }
  if (*facts.cuda_status != 0) return cuda_failure(facts, gpu, *facts.cuda_status);
  if (gpu.cuda_index < 0) return hidden(facts);
  if (gpu.compute_mode == 2) return busy(gpu, "is set to admit no process");
  if (gpu.trial.outcome == Trial::Outcome::timed_out) return hung("the " + gpu.name);
  if (gpu.trial.outcome == Trial::Outcome::failed) return cuda_failure(facts, gpu, gpu.trial.cuda_error);
  return std::nullopt;
}

Diagnostics diagnose_gpus(const GpuFacts& facts) {
  Diagnostics found;
  const auto add = [&](const Cause& one) {
    if (one && std::ranges::count(found, one->message, &Diagnostic::message) == 0) found.push_back(*one);
  };
  if (facts.gpus.empty()) add(missing_gpu(facts));
  const bool some_are_visible = std::ranges::any_of(facts.gpus, [](const Gpu& gpu) { return gpu.cuda_index >= 0; });
  for (const Gpu& gpu : facts.gpus) {
    if (gpu.cuda_index >= 0 || !some_are_visible) add(diagnose_gpu(facts, gpu));
  }
  return found;
}

GpuChoice choose_gpu(GpuFacts facts, const GpuTest& test) {
  std::ranges::stable_sort(facts.gpus, std::greater(), &Gpu::free_bytes);
  for (Gpu& gpu : facts.gpus) {
    if (diagnose_gpu(facts, gpu)) continue;
    gpu.trial = test(gpu);
    if (!diagnose_gpu(facts, gpu)) return {gpu.cuda_index, diagnose_gpus(facts)};
  }
  return {.causes = diagnose_gpus(facts)};
}

bool has_tensor_cores(const Gpu& gpu) {
  // The TU116 and TU117 chips have Turing's compute capability, and only their names tell them apart.
  constexpr std::array small_turings{"GTX 16", "MX450", "MX550",  " T400",  " T500",
                                     " T550",  " T600", " T1000", " T1200", " T2000"};
  const auto is_named = [&](const char* name) { return (" " + gpu.name).find(name) != std::string::npos; };
  return gpu.capability >= 70 && !(gpu.capability == turing && std::ranges::any_of(small_turings, is_named));
}

Cause diagnose_docker(const GpuFacts& facts) {
  if (facts.in_container || facts.gpus.empty() || !facts.has_docker || facts.docker_has_gpus) return std::nullopt;
  return Diagnostic{
      .code = "docker-without-gpu",
      .severity = Severity::warning,
      .message =
          "Docker has no NVIDIA runtime, so `docker run --gpus all` will fail with \"could not select device driver\"",
      .help =
          "install the NVIDIA Container Toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker`, and restart "
          "Docker"};
}

std::string describe(const TorchBuild& build) {
  if (build.cuda == 0) return fmt::format("LibTorch {}, CPU only", build.version);
  return fmt::format("LibTorch {}, CUDA {}, cuDNN {}, with code for {}", build.version, cuda_text(build.cuda),
                     cudnn_text(build.cudnn), architectures_text(build, " "));
}

}  // namespace lanner
