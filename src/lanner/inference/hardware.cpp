#include "lanner/inference/hardware.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/inference/batches.h"
#include "lanner/machine/gpu.h"
#include "lanner/machine/probe.h"
#include "lanner/ops/trial.h"
#include "lanner/ranks/team.h"
#include "lanner/runtime/budget.h"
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

/// Leaves a share for the other programs on the machine.
int64_t less_margin(int64_t bytes) { return bytes - std::min(bytes / 12, 2 * gibibyte); }

int64_t at_most(int64_t bytes, int64_t limit) { return limit > 0 ? std::min(bytes, limit) : bytes; }

}  // namespace

DeviceChoice choose_and_try(const Resources& resources, const Observer& observer) {
  const auto wanted_on = [&](const Gpu* gpu) {
    return resources.precision.value_or(gpu != nullptr ? precision_for(*gpu) : Precision::fp32);
  };
  const auto trial_on = [&](Device device) {
    prepare_host(resources.threads > 0 ? resources.threads : available_cpus());
    if (!device.is_cpu()) set_arithmetic(resources.deterministic);
    return trial_once(device, wanted_on(gpu_of(device)));
  };
  const Device device = choose_device(resources.device, observer, [&](const Gpu& gpu) {
    return trial_on({c10::kCUDA, static_cast<c10::DeviceIndex>(gpu.cuda_index)});
  });
  const Precision wanted = wanted_on(gpu_of(device));
  if (!device.is_cuda() && wanted == Precision::fp32) return {device};
  const Trial trial = trial_on(device);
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
  if (gpu != nullptr) set_arithmetic(false);
  return try_device(Device(device), gpu != nullptr ? precision_for(*gpu) : Precision::fp32);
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

bool runs_on_cpu(const Resources& resources) { return choose_and_try(resources, {}).device.is_cpu(); }

Hardware measure_hardware(const Resources& resources, const Observer& observer) {
  const auto [device, precision] = choose_and_try(resources, observer);
  Hardware hardware{.device = device,
                    .threads = resources.threads > 0 ? resources.threads : available_cpus(),
                    .precision = precision};
  prepare_host(hardware.threads);
  if (!device.is_cpu()) set_arithmetic(resources.deterministic);
  open_device(device);
  Team& team = *resources.team;
  const int64_t host_share = available_memory_bytes() / team.local_size() + resident_bytes();
  const int64_t usable = device.is_cpu() ? host_share : usable_bytes(device);
  // This also keeps each rank from taking memory before all have measured it.
  for (const std::string& theirs : team.gather(name_of(precision))) {
    if (theirs != name_of(precision)) hardware.precision = Precision::fp32;
  }
  hardware.free_bytes = less_margin(usable);
  hardware.device_bytes = resources.memory_bytes > 0 ? resources.memory_bytes : hardware.free_bytes;
  if (hardware.device_bytes > usable) {
    hardware.device_bytes = hardware.free_bytes;
    observer.diagnostic({.code = "less-memory-free",
                         .severity = Severity::warning,
                         .message = fmt::format("--memory is {}, but only {} is free, so the budget is {}",
                                                format_bytes(resources.memory_bytes), format_bytes(usable),
                                                format_bytes(hardware.device_bytes)),
                         .help = "close other programs, or leave --memory out"});
  }
  if (hardware.device.is_cpu()) {
    hardware.host_bytes = hardware.device_bytes = at_most(hardware.device_bytes, resources.host_memory_bytes);
  } else {
    hardware.host_bytes = at_most(less_margin(host_share), resources.host_memory_bytes);
  }
  return hardware;
}

Plan fastest_plan(const Hardware& hardware, const Resources& resources, std::span<const ImageFile* const> images,
                  SizeRule size, int batch, int norm_group, const Augmentations& augmentations) {
  int64_t canvas_pixels = 1;
  int64_t one_sample = 0;
  for (const ImageFile* image : images) {
    canvas_pixels = std::max(canvas_pixels, pixel_count(canvas_for(image->size, size)));
    one_sample = std::max(one_sample, sample_bytes(*image, size, augmentations));
  }
  // Past this many pixels at a time, a larger micro-batch takes more memory and is no faster.
  const bool on_cpu = hardware.device.is_cpu();
  const int64_t enough_pixels = on_cpu ? 550'000 * int64_t{std::max(hardware.threads, 4)} : 20'000'000;
  const int64_t enough_images = std::max<int64_t>(1, enough_pixels / canvas_pixels);

  Plan plan{.device = hardware.device.str(),
            .threads = hardware.threads,
            .workers = resources.workers.value_or(std::min(hardware.threads, on_cpu ? 4 : 12)),
            .micro_batch = resources.micro_batch > 0
                               ? std::min(((resources.micro_batch - 1) / norm_group + 1) * norm_group, batch)
                               : even_micro_batch(batch, enough_images, norm_group),
            .execution = {.kernels = resources.kernels, .precision = hardware.precision},
            .norm_group = norm_group,
            .rank = resources.team->rank(),
            .ranks = resources.team->size(),
            .deterministic = on_cpu || resources.deterministic};
  const int64_t ample = plan.workers * one_sample + 2 * plan.micro_batch * 3 * canvas_pixels;
  plan.loader_bytes = std::max(one_sample, std::min(ample, hardware.host_bytes / (on_cpu ? 24 : 4)));
  if (!on_cpu)
    plan.picture_bytes = std::max<int64_t>(0, (hardware.host_bytes - resident_bytes()) / 2 - plan.loader_bytes);
  return plan;
}

}  // namespace lanner
