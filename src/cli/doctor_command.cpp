#include <fmt/ranges.h>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/api/doctor.h"
#include "lanner/base/units.h"
#include "lanner/machine/gpu.h"

namespace lanner::cli {
namespace {

std::string trial_text(const Trial& trial) {
  if (trial.outcome == Trial::Outcome::passed)
    return fmt::format("convolutions, attention, RoIAlign and NMS work; it trains in {}{}{}", trial.precision,
                       trial.message.empty() ? "" : "; ", trial.message);
  return trial.outcome == Trial::Outcome::not_run ? "not tried" : "it failed its test";
}

void add_gpu_rows(const GpuFacts& facts, const Gpu& gpu, std::vector<Row>& rows) {
  const std::string holders = holders_text(gpu);
  rows.push_back({gpu.cuda_index >= 0 ? fmt::format("cuda:{}", gpu.cuda_index) : "gpu",
                  fmt::format("{}, compute capability {}; this build has {} for it", gpu.name,
                              capability_text(gpu.capability), has_code_for(facts, gpu) ? "code" : "no code")});
  if (gpu.total_bytes > 0) {
    rows.push_back({"", fmt::format("{} free of {}{}", format_bytes(gpu.free_bytes), format_bytes(gpu.total_bytes),
                                    holders.empty() ? "" : "; " + holders)});
  }
  rows.push_back({"", gpu.cuda_index >= 0 ? trial_text(gpu.trial) : "CUDA does not list it"});
}

void run_doctor(const OptionValues& arguments, Context& context) {
  const DoctorReport report = doctor(context.observer, options_from<DoctorOptions>(arguments).patience_seconds);
  const GpuFacts& facts = report.facts;
  context.document = {
      {"cpu", {{"name", report.processor}, {"cores", report.cores}, {"trial", trial_json(report.cpu_trial)}}},
      {"memory_bytes", report.memory_bytes},
      {"disk_bytes", report.disk_bytes}};
  context.document.update(facts_json(facts));
  std::vector<Row> rows{{"build", describe(facts.build)},
                        {"cpu", fmt::format("{}, {}", report.processor, count_of(report.cores, "core"))},
                        {"", trial_text(report.cpu_trial)},
                        {"memory", format_bytes(report.memory_bytes) + " usable"},
                        {"disk", format_bytes(report.disk_bytes) + " free in this folder"},
                        {"driver", facts.driver.empty() ? "no NVIDIA driver answers"
                                                        : fmt::format("{}, for CUDA up to {}", facts.driver,
                                                                      cuda_text(facts.driver_cuda))}};
  for (size_t i = 0; i < facts.gpus.size(); ++i) {
    add_gpu_rows(facts, facts.gpus[i], rows);
    context.document["gpus"][i]["has_code"] = has_code_for(facts, facts.gpus[i]);
  }
  context.text = format_table(rows, "ll");
  Diagnostics errors;
  for (const Diagnostic& one : report.diagnostics)
    one.severity == Severity::error ? errors.push_back(one) : context.observer.diagnostic(one);
  if (!errors.empty()) throw Error(Failure::machine, errors);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "say what this machine can train on, and what stands in the way",
          .options = options_in(option_table<DoctorOptions>()),
          .run = run_doctor,
          .examples = {"--json"}};
}

}  // namespace lanner::cli
