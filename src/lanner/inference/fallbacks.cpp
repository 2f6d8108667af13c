#include "lanner/inference/fallbacks.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <fmt/ranges.h>

#include "lanner/inference/plan.h"
#include "lanner/ops/trial.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

void use_backends(const Execution& execution) {
  at::Context& context = at::globalContext();
  context.setUserEnabledCuDNN(execution.cudnn);
  context.setSDPUseCuDNN(execution.cudnn && execution.attention == AttentionBackend::any);
  context.setSDPUseFlash(execution.attention != AttentionBackend::math);
  context.setSDPUseMemEfficient(execution.attention != AttentionBackend::math);
  context.setSDPUseMath(true);
}

/// Each gives up one thing, the cheapest first, and the last two give up several.
std::vector<Execution> fallbacks_from(const Execution& fastest, bool keeps_precision) {
  std::vector<Execution> rungs(7, fastest);
  rungs[0].attention = std::max(fastest.attention, AttentionBackend::without_cudnn);
  rungs[1].attention = rungs[5].attention = AttentionBackend::math;
  rungs[2].precision = rungs[5].precision = Precision::fp32;
  rungs[3].kernels = Kernels::reference;
  rungs[4].cudnn = false;
  rungs[6] = plainest(fastest);
  std::vector<Execution> distinct;
  for (Execution& rung : rungs) {
    if (keeps_precision) rung.precision = fastest.precision;
    if (rung != fastest && std::ranges::count(distinct, rung) == 0) distinct.push_back(rung);
  }
  return distinct;
}

/// Lanner's own errors, faults in its logic and those of files are none of the device's.
bool is_device_failure(const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr || dynamic_cast<const std::system_error*>(&error) != nullptr)
    return false;
  const bool is_of_a_library =
      dynamic_cast<const c10::Error*>(&error) != nullptr || dynamic_cast<const std::runtime_error*>(&error) != nullptr;
  return is_of_a_library && classify(error) != Fault::out_of_memory;
}

std::string first_line(const std::exception& error) {
  const std::string text = error.what();
  return text.substr(0, text.find('\n'));
}

/// False if the device fails in it.
bool passes(const std::function<bool()>& attempt) {
  try {
    return attempt();
  } catch (const std::exception& error) {
    if (!is_device_failure(error)) throw;
    return false;
  }
}

/// So small a network needs no workspace to speak of, so here a missing engine means a faulty cuDNN.
bool agrees_under(Device device, const Execution& execution) {
  use_backends(execution);
  try {
    return agrees_with_host(device, execution);
  } catch (const std::exception& error) {
    if (first_line(error).find("nable to find") == std::string::npos) throw;
    throw std::runtime_error("cuDNN has no engine for a small convolution");
  }
}

Diagnostic fallback_warning(Device device, const Execution& fastest, const Execution& taken, const std::string& cause) {
  std::vector<std::string> instead = plainer_forms_in(taken);
  std::erase_if(instead, [&](const std::string& one) { return std::ranges::count(plainer_forms_in(fastest), one); });
  const bool in_fp32 = taken.precision != fastest.precision;
  if (in_fp32) instead.insert(instead.begin(), "fp32");
  return {.code = in_fp32 ? "precision-faulty" : "device-fallback",
          .severity = Severity::warning,
          .message = fmt::format("{} failed in {} ({}), so it goes on with {}", device.str(),
                                 name_of(fastest.precision), cause, fmt::join(instead, " and ")),
          .help = in_fp32 ? "give --precision fp32"
                          : "the results are the same, and may take longer; please report this, with `lanner doctor`"};
}

/// with_fallbacks, except that it throws the first error where nothing works.
std::optional<Diagnostic> descend_to_working(Device device, Execution& execution, bool keeps_precision,
                                             const std::function<void()>& work) {
  try {
    use_backends(execution);
    work();
    return std::nullopt;
  } catch (const std::exception& error) {
    if (!is_device_failure(error) || (device.is_cpu() && execution.precision == Precision::fp32)) throw;
    const Execution fastest = execution;
    try {
      for (const Execution& rung : fallbacks_from(fastest, keeps_precision)) {
        execution = rung;
        if (!passes([&] { return agrees_under(device, rung); })) continue;
        const auto works = [&] {
          work();
          return true;
        };
        if (passes(works)) return fallback_warning(device, fastest, rung, first_line(error));
      }
    } catch (const std::exception&) {
      execution = fastest;  // so that a caller who makes room and tries again is told of the fallback
      throw;
    }
    execution = fastest;
    throw;
  }
}

}  // namespace

Execution plainest(Execution execution) {
  execution.kernels = Kernels::reference;
  execution.precision = Precision::fp32;
  execution.attention = AttentionBackend::math;
  execution.cudnn = false;
  return execution;
}

std::optional<Diagnostic> with_fallbacks(Device device, Execution& execution, bool keeps_precision,
                                         const std::function<void()>& work) {
  try {
    return descend_to_working(device, execution, keeps_precision, work);
  } catch (const std::exception& error) {
    if (device.is_cpu() || !is_device_failure(error) || classify(error) == Fault::device_poisoned) throw;
    fail(Failure::machine, "device-failed",
         fmt::format("{} failed, in its plainer forms too: {}", device.str(), first_line(error)),
         fmt::format("{}add --device cpu, or check the driver and the installation with `lanner doctor`",
                     keeps_precision && execution.precision != Precision::fp32 ? "give --precision fp32, or " : ""));
  }
}

TriedDevice try_device(Device device, const Execution& wanted) {
  TriedDevice tried{{Trial::Outcome::failed}, wanted};
  bool has_started = false;
  const auto runs = [&] { return download(at::ones({1}, device)).defined(); };
  try {
    open_device(device);
    has_started = runs();
    tried.warning = descend_to_working(device, tried.execution, false, [&] {
      if (!agrees_under(device, tried.execution)) throw std::runtime_error("its results differ from the CPU's");
    });
    tried.trial = {Trial::Outcome::passed, 0, tried.warning ? tried.warning->message : "",
                   std::string(name_of(tried.execution.precision))};
  } catch (const std::exception& error) {
    constexpr int cuda_allocation_failed = 2;
    const auto* known = dynamic_cast<const c10::AcceleratorError*>(&error);
    const bool lacks_memory = classify(error) == Fault::out_of_memory;
    tried.trial.cuda_error = known != nullptr ? known->get_error_code() : lacks_memory ? cuda_allocation_failed : 0;
    tried.trial.message = first_line(error);
    tried.is_lost = has_started && !lacks_memory && wanted != plainest(wanted) && !passes(runs);
  }
  return tried;
}

}  // namespace lanner
