#include "lanner/inference/device_choice.h"

#include <fmt/format.h>

#include "lanner/machine/gpu_diagnosis.h"
#include "lanner/machine/probe.h"
#include "lanner/ops/trial.h"
#include "lanner/ranks/launch.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

const Trial& trial_once(Device device, Precision wanted) {
  static std::map<std::pair<std::string, Precision>, Trial> trials;
  const std::pair key(device.str(), wanted);
  if (!trials.contains(key)) trials[key] = try_device(device, wanted);
  return trials[key];
}

}  // namespace

DeviceChoice choose_and_try(const Resources& resources, const Observer& observer) {
  const Device device = choose_device(resources.device, observer);
  const Gpu* gpu = gpu_of(device);
  const Precision wanted =
      resources.precision.value_or(gpu != nullptr ? precision_for(gpu->capability) : Precision::fp32);
  if (gpu == nullptr && wanted == Precision::fp32) return {device};
  prepare_host(resources.threads > 0 ? resources.threads : available_cpus());
  const Trial& trial = trial_once(device, wanted);
  if (trial.outcome != Trial::Outcome::passed && gpu != nullptr) {
    Gpu tried = *gpu;
    tried.trial = trial;
    give_up_on_gpu(resources.device, {diagnose_gpu(gpu_facts(), tried).value()}, observer);
    return {};
  }
  if (trial.precision == name_of(wanted)) return {device, wanted};
  Diagnostic faulty{.code = "precision-faulty",
                    .message = fmt::format("{} on {} does not give what fp32 gives", name_of(wanted), device.str()),
                    .help = "give --precision fp32"};
  if (resources.precision) throw Error(Failure::machine, {faulty});
  faulty.severity = Severity::warning;
  faulty.message += ", so fp32 is used";
  observer.diagnostic(faulty);
  return {device};
}

Trial trial_of(const std::string& device) {
  prepare_host(available_cpus());
  const Gpu* gpu = gpu_of(Device(device));
  return try_device(Device(device), gpu != nullptr ? precision_for(gpu->capability) : Precision::fp32);
}

Resources for_this_rank(Resources resources) {
  const Team& team = *resources.team;
  if (team.size() == 1) return resources;
  const std::vector<std::string> devices = devices_in(resources.device);
  resources.device = devices[team.local_rank() % devices.size()];
  if (resources.device == "auto" || resources.device == "cuda") {
    const auto visible = std::ranges::count_if(gpu_facts().gpus, [](const Gpu& gpu) { return gpu.cuda_index >= 0; });
    if (visible > 0 && gpu_facts().build.cuda > 0)
      resources.device = fmt::format("cuda:{}", team.local_rank() % visible);
  }
  if (resources.threads == 0) resources.threads = std::max(1, available_cpus() / team.core_sharers());
  return resources;
}

}  // namespace lanner
