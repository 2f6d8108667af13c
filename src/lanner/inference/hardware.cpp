#include "lanner/inference/hardware.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/inference/batches.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/kernels/transformer.h"
#include "lanner/machine/probe.h"
#include "lanner/machine/process.h"
#include "lanner/ops/trial.h"
#include "lanner/ranks/team.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

/// One device that is lost may be chance. After a second, no faster form is risked.
Execution wanted_on(Device device, const Resources& resources) {
  const Gpu* gpu = gpu_of(device);
  const Execution fastest{
      .kernels = resources.kernels,
      .precision = resources.precision.value_or(gpu != nullptr ? precision_for(*gpu) : Precision::fp32)};
  if (resources.devices_lost < 2 || device.is_cpu()) return fastest;
  Execution plain = plainest(fastest);
  plain.precision = resources.precision.value_or(plain.precision);
  return plain;
}

/// A card is tried once in a process, since it is tried whenever a device is chosen.
TriedDevice tried_with(Device device, const Resources& resources) {
  static std::vector<std::tuple<Device, Execution, TriedDevice>> cards;
  const Execution wanted = wanted_on(device, resources);
  for (const auto& [card, execution, result] : cards) {
    if (card == device && execution == wanted) return result;
  }
  prepare_host(resources.threads > 0 ? resources.threads : available_cpus());
  if (!device.is_cpu()) set_arithmetic(resources.deterministic);
  TriedDevice tried = try_device(device, wanted);
  if (tried.is_lost && resources.devices_lost && resources.devices_lost < 2) throw DevicePoisoned(tried.trial.message);
  if (device.is_cuda()) cards.emplace_back(device, wanted, tried);
  return tried;
}

Device device_for(const Resources& resources, const Observer& observer) {
  return choose_device(resources.device, observer, [&](const Gpu& gpu) {
    return tried_with({c10::kCUDA, static_cast<c10::DeviceIndex>(gpu.cuda_index)}, resources).trial;
  });
}

Execution execution_on(Device device, const Resources& resources, const Observer& observer) {
  const Execution wanted = wanted_on(device, resources);
  if (device.is_cpu() && wanted.precision == Precision::fp32) return wanted;
  auto [trial, execution, warning, is_lost] = tried_with(device, resources);
  if (trial.outcome != Trial::Outcome::passed) {
    fail(Failure::machine, "device-failed", fmt::format("{} failed its test: {}", device.str(), trial.message),
         "add --device cpu");
  }
  if (resources.precision && execution.precision != wanted.precision) {
    fail(Failure::machine, "precision-faulty",
         fmt::format("{} on {} does not give what fp32 gives", name_of(wanted.precision), device.str()),
         "give --precision fp32");
  }
  if (warning) observer.diagnostic(*warning);
  if (resources.devices_lost >= 2 && !device.is_cpu()) {
    observer.diagnostic(
        {.code = "device-fallback",
         .severity = Severity::warning,
         .message = fmt::format("{} was lost twice, so it goes on with {}, {}", device.str(),
                                name_of(execution.precision), fmt::join(plainer_forms_in(execution), ", ")),
         .help = "please report this, with `lanner doctor`"});
  }
  return execution;
}

/// Leaves a share for the other programs on the machine.
int64_t less_margin(int64_t bytes) { return bytes - std::min(bytes / 12, 2 * gibibyte); }

int64_t at_most(int64_t bytes, int64_t limit) { return limit > 0 ? std::min(bytes, limit) : bytes; }

}  // namespace

Trial trial_of(const std::string& device) { return tried_with(Device(device), {}).trial; }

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

Resources without_team(Resources resources) {
  resources.team = std::make_shared<Team>();
  return resources;
}

bool allows_8_bits(const Resources& resources, bool on_cpu) {
  return on_cpu && kernels::has_byte_products() && !resources.precision && resources.kernels == Kernels::tuned;
}

bool runs_on_cpu(const Resources& resources) { return device_for(resources, {}).is_cpu(); }

LoadOptions within(LoadOptions load, const Resources& resources) {
  int64_t bytes = available_memory_bytes() / resources.team->local_size();
  for (const int64_t limit : {resources.host_memory_bytes, runs_on_cpu(resources) ? resources.memory_bytes : 0}) {
    if (limit > 0) bytes = std::min(bytes, limit);
  }
  load.memory_bytes = std::min(load.memory_bytes, bytes / 8);
  load.image_memory_bytes = std::min(load.image_memory_bytes, std::max(bytes / 2, 128 * mebibyte));
  load.threads = resources.threads > 0 ? resources.threads : std::min(available_cpus(), 16);
  return load;
}

void read_as_predict_does(Split& split, const Resources& resources) {
  for (LabelledImage& image : split.images) image.file.may_be_reduced = resources.memory_bytes > 0;
}

Hardware measure_hardware(const Resources& resources, const Observer& observer) {
  const Device device = device_for(resources, observer);
  Hardware hardware{.device = device,
                    .threads = resources.threads > 0 ? resources.threads : available_cpus(),
                    .execution = execution_on(device, resources, observer)};
  prepare_host(hardware.threads);
  if (!device.is_cpu()) set_arithmetic(resources.deterministic);
  open_device(device);
  Team& team = *resources.team;
  const int64_t host_share = available_memory_bytes() / team.local_size() + resident_bytes();
  const int64_t usable = device.is_cpu() ? host_share : usable_bytes(device);
  // This also keeps each rank from taking memory before all have measured it.
  const std::string_view precision = name_of(hardware.execution.precision);
  for (const std::string& theirs : team.gather(precision)) {
    if (theirs != precision) hardware.execution.precision = Precision::fp32;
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
            .execution = hardware.execution,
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
