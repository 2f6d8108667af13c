#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "lanner/base/units.h"
#include "lanner/machine/gpu.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(lanner::Json& json, const std::optional<T>& value) {
    json = value ? lanner::Json(*value) : nullptr;
  }
  static void from_json(const lanner::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

namespace lanner {

NLOHMANN_JSON_SERIALIZE_ENUM(Trial::Outcome, {{Trial::Outcome::not_run, "not run"},
                                              {Trial::Outcome::passed, "passed"},
                                              {Trial::Outcome::failed, "failed"},
                                              {Trial::Outcome::timed_out, "timed out"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Installer,
                             {{Installer::make, "make"}, {Installer::pip, "pip"}, {Installer::conda, "conda"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TorchBuild, version, cuda, cubins, ptx, cudnn, installer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuHolder, pid, name, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, outcome, cuda_error, message, precision)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, name, uuid, capability, total_bytes, free_bytes, holders, compute_mode,
                                   cuda_index, trial)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFacts, build, nvml_status, driver, driver_cuda, gpus, cuda_status,
                                   probe_timed_out, has_hardware, has_uvm, in_container, cuda_visible_devices,
                                   nvidia_visible_devices, has_docker, docker_has_gpus)

namespace {

std::string text_or_nothing(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

bool any_in(const fs::path& folder, const std::function<bool(const fs::path&)>& test) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), test);
}

std::optional<std::string> variable_if_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace

GpuFacts read_gpu_files(const fs::path& root) {
  const auto has = [&](auto... paths) {
    std::error_code unreadable;
    return (fs::exists(root / paths, unreadable) || ...);
  };
  const auto is_card = [](const fs::path& device) {
    return text_or_nothing(device / "vendor").starts_with("0x10de") &&
           text_or_nothing(device / "class").starts_with("0x03");
  };
  const auto names_nvidia = [](const fs::path& file) {
    return text_or_nothing(file).find("nvidia") != std::string::npos;
  };
  return {.has_hardware =
              has("dev/nvidiactl", "proc/driver/nvidia/version") || any_in(root / "sys/bus/pci/devices", is_card),
          .has_uvm = has("dev/nvidia-uvm", "dev/dxg"),
          .in_container = has(".dockerenv", "run/.containerenv"),
          .cuda_visible_devices = variable_if_set("CUDA_VISIBLE_DEVICES"),
          .nvidia_visible_devices = variable_if_set("NVIDIA_VISIBLE_DEVICES"),
          .has_docker = has("etc/docker", "usr/bin/dockerd"),
          // `--gpus` needs only the hook, or a CDI file; `--runtime nvidia` needs the entry.
          .docker_has_gpus = names_nvidia(root / "etc/docker/daemon.json") ||
                             has("usr/bin/nvidia-container-runtime-hook") || any_in(root / "etc/cdi", names_nvidia) ||
                             any_in(root / "var/run/cdi", names_nvidia)};
}

Json facts_json(const GpuFacts& facts) { return facts; }
GpuFacts facts_from_json(const Json& json) { return json.get<GpuFacts>(); }
Json trial_json(const Trial& trial) { return trial; }
Trial trial_from_json(const Json& json) { return json.get<Trial>(); }

std::string capability_text(int capability) { return fmt::format("{}.{}", capability / 10, capability % 10); }
std::string cuda_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }
std::string cudnn_text(int version) { return fmt::format("{}.{}", version / 10000, version % 10000 / 100); }

std::string holders_text(const Gpu& gpu) {
  std::vector<std::string> parts;
  for (const auto& [pid, name, bytes] : gpu.holders) {
    parts.push_back(fmt::format("{} ({}) holds {}", name, pid, bytes > 0 ? format_bytes(bytes) : "some"));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace lanner
