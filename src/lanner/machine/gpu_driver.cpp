#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "lanner/machine/gpu.h"
#include "lanner/machine/library.h"

namespace lanner {
namespace {

/// nvmlProcessInfo_t
struct NvmlProcess {
  unsigned pid;
  uint64_t bytes;  ///< all ones where it is unknown
  std::array<unsigned, 2> instances;
};

std::string program_of(int pid) {
  std::string name;
  return std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), name) ? name : "a process";
}

/// The first list leaves out the desktop.
std::vector<GpuHolder> holders_of(const Library& nvml, void* card) {
  std::vector<GpuHolder> holders;
  for (const char* list : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    std::vector<NvmlProcess> processes(1024);
    auto count = static_cast<unsigned>(processes.size());
    processes.resize(nvml.call(list, card, &count, processes.data()) == 0 ? count : 0);
    for (const NvmlProcess& process : processes) {
      const auto pid = static_cast<int>(process.pid);
      if (pid == ::getpid() || std::ranges::count(holders, pid, &GpuHolder::pid) > 0) continue;
      holders.push_back({pid, program_of(pid), std::max<int64_t>(0, static_cast<int64_t>(process.bytes))});
    }
  }
  std::ranges::stable_sort(holders, std::greater(), &GpuHolder::bytes);
  return holders;
}

Gpu describe_card(const Library& nvml, void* card) {
  std::array<char, 96> name{}, uuid{};
  std::array<uint64_t, 3> memory{};  // total, free and used
  int major = 0, minor = 0, mode = 0;
  nvml.call("nvmlDeviceGetName", card, name.data(), unsigned{name.size()});
  nvml.call("nvmlDeviceGetUUID", card, uuid.data(), unsigned{uuid.size()});
  nvml.call("nvmlDeviceGetCudaComputeCapability", card, &major, &minor);
  nvml.call("nvmlDeviceGetMemoryInfo", card, memory.data());
  nvml.call("nvmlDeviceGetComputeMode", card, &mode);
  return {name.data(),
          uuid.data(),
          10 * major + minor,
          static_cast<int64_t>(memory[0]),
          static_cast<int64_t>(memory[1]),
          holders_of(nvml, card),
          mode};
}

void ask_nvml(GpuFacts& facts) {
  const Library nvml("libnvidia-ml.so.1");
  if (!nvml) return;
  facts.nvml_status = nvml.call("nvmlInit_v2");
  if (facts.nvml_status != 0) return;
  std::array<char, 80> driver{};
  nvml.call("nvmlSystemGetDriverVersion", driver.data(), unsigned{driver.size()});
  facts.driver = driver.data();
  nvml.call("nvmlSystemGetCudaDriverVersion_v2", &facts.driver_cuda);
  unsigned count = 0;
  facts.nvml_status = nvml.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    void* card = nullptr;
    if (const int status = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &card); status != 0) {
      facts.nvml_status = status;
    } else {
      facts.gpus.push_back(describe_card(nvml, card));
    }
  }
  nvml.call("nvmlShutdown");
}

/// CUDA numbers the cards differently from NVML, and lists only those that it is allowed.
void ask_cuda(GpuFacts& facts) {
  constexpr int major_attribute = 75;
  const Library cuda("libcuda.so.1");
  if (!cuda) return;
  cuda.call("cuDriverGetVersion", &facts.driver_cuda);
  int count = 0;
  if (facts.cuda_status = cuda.call("cuInit", 0U); facts.cuda_status == 0) cuda.call("cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    int device = 0, major = 0, minor = 0;
    std::array<uint8_t, 16> bytes{};
    std::array<char, 96> name{};
    cuda.call("cuDeviceGet", &device, index);
    cuda.call("cuDeviceGetUuid", bytes.data(), device);
    cuda.call("cuDeviceGetName", name.data(), int{name.size()}, device);
    cuda.call("cuDeviceGetAttribute", &major, major_attribute, device);
    cuda.call("cuDeviceGetAttribute", &minor, major_attribute + 1, device);
    std::string uuid = fmt::format("GPU-{:02x}", fmt::join(bytes, ""));
    for (const size_t at : {12, 17, 22, 27}) uuid.insert(at, "-");
    const auto known =
        std::ranges::find_if(facts.gpus, [&](const Gpu& gpu) { return gpu.uuid == uuid && gpu.cuda_index < 0; });
    Gpu& gpu = known != facts.gpus.end() ? *known : facts.gpus.emplace_back(name.data(), uuid, 10 * major + minor);
    gpu.cuda_index = index;
  }
}

}  // namespace

void ask_gpu_driver(GpuFacts& facts) {
  ask_nvml(facts);
  ask_cuda(facts);
}

}  // namespace lanner
