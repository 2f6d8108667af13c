#include "lanner/api/doctor.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <cstring>
#include <fstream>

#include "lanner/inference/hardware.h"
#include "lanner/machine/gpu.h"
#include "lanner/machine/probe.h"
#include "lanner/machine/process.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

std::string processor_name() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  utsname system{};  // Arm gives no name there
  return ::uname(&system) == 0 ? system.machine : "unknown";
}

Trial trial_in_child(const std::string& device, double seconds) {
  const ChildResult child = run_in_child([&] { return json_text(trial_json(trial_of(device))); }, seconds);
  if (child.timed_out) return {Trial::Outcome::timed_out};
  if (child.output.empty())
    return {Trial::Outcome::failed, 0, fmt::format("the test crashed: {}", ::strsignal(child.signal))};
  return trial_from_json(Json::parse(child.output));
}

}  // namespace

DoctorReport doctor(const Observer& observer, double patience_seconds) {
  DoctorReport report{processor_name(), available_cpus(), available_memory_bytes(), free_disk_bytes(".")};
  GpuFacts& facts = report.facts;
  observer.progress({"examining", 0, "the driver"});
  const ChildResult probe = run_in_child([] { return json_text(facts_json(gpu_facts())); }, patience_seconds);
  facts = probe.output.empty() ? GpuFacts{.build = torch_build(), .probe_timed_out = true}
                               : facts_from_json(Json::parse(probe.output));
  report.cpu_trial = trial_in_child("cpu", patience_seconds);
  bool some_gpu_works = false;
  for (Gpu& gpu : facts.gpus) {
    if (diagnose_gpu(facts, gpu)) continue;
    observer.progress({"examining", 0.5, gpu.name});
    gpu.trial = trial_in_child(fmt::format("cuda:{}", gpu.cuda_index), patience_seconds);
    some_gpu_works = some_gpu_works || gpu.trial.outcome == Trial::Outcome::passed;
  }
  observer.progress({"examining", 1});

  report.diagnostics = diagnose_gpus(facts);
  for (Diagnostic& diagnostic : report.diagnostics)
    diagnostic.severity = some_gpu_works ? Severity::warning : Severity::error;
  if (const auto docker = diagnose_docker(facts)) report.diagnostics.push_back(*docker);
  if (report.cpu_trial.outcome != Trial::Outcome::passed) {
    report.diagnostics.push_back(
        {.code = "device-failed",
         .message = "the CPU failed its test: " +
                    (report.cpu_trial.message.empty() ? "it took too long" : report.cpu_trial.message),
         .help = "please report this, with the processor's name"});
  }
  return report;
}

TorchBuild libtorch_build() { return torch_build(); }

}  // namespace lanner
