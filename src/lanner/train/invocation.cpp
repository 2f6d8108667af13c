#include "lanner/train/invocation.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/runtime/device.h"
#include "lanner/train/records.h"
#include "lanner/train/run.h"
#include "lanner/train/time_limit.h"

namespace lanner {
namespace {

void load_start(const Job& job, const Learner& learner, const Observer& observer) {
  load_starting_weights(learner.parameters(), job.recipe.model, job.weights_file, job.recipe.seed, observer);
}

/// The kept checkpoints and one being written, the two weights files, and the records.
void require_disk_space(const Job& job, const Learner& learner, const Invocation& invocation) {
  const RunFiles& files = invocation.files;
  const RecordsSize records = records_size(job);
  int64_t checkpoint = records.header_bytes;
  for (const StoredTensor& tensor : learner.state()) checkpoint += byte_size(tensor.entry);
  const auto weights = static_cast<int64_t>(learner.parameters().values().nbytes()) + records.header_bytes;
  int64_t needed = (Checkpoints::most_kept + 1) * checkpoint + 2 * weights + records.disk_bytes +
                   2 * invocation.page_script_bytes + invocation.closing_bytes -
                   Checkpoints(files.folder).bytes_on_disk();
  for (const fs::path& file : {files.best(), files.last(), files.report()}) {
    std::error_code absent;
    if (const auto bytes = fs::file_size(file, absent); !absent) needed -= static_cast<int64_t>(bytes);
  }
  if (const int64_t free = free_disk_bytes(files.folder); free < needed) {
    fail(Failure::machine, "disk-full",
         fmt::format("the run needs {} of disk for its checkpoints and report, but {} has {} free",
                     format_bytes(needed), files.folder.string(), format_bytes(free)),
         "free some space there, or choose another --out", {.file = files.folder});
  }
}

void require_room_to_extend(const RunState& state, Interval length) {
  if (length == state.length || !length.has_passed({}, state.now)) return;
  fail(Failure::usage, "bad-value",
       fmt::format("--extend takes a new total, and the run has already had {} in {}", count_of(state.now.step, "step"),
                   format_seconds(state.now.seconds)),
       "give a larger --epochs, --steps or --time");
}

/// After the kernel killed a process for memory, the next one starts with a smaller plan and loader.
/// A checkpoint's plan already allows for the deaths before it.
PlanStart start_after(const Deaths& deaths, const std::optional<Checkpoint>& checkpoint, Hardware& hardware) {
  PlanStart start;
  if (checkpoint) start.earlier = checkpoint->state.plan;
  if (deaths.empty() || deaths.back().cause != Death::Cause::memory) return start;
  hardware.host_bytes = std::min(hardware.host_bytes, deaths.back().peak_resident_bytes / 2);
  start.reductions = checkpoint ? 1 : 2 * std::ssize(deaths);
  return start;
}

/// A new run is refused if it cannot end in time. One that goes on judges the images that it has judged so far.
void keep_to_time(Job& job, const Invocation& invocation, PlannedLearner& fit, RunState& state, bool is_new,
                  const Observer& observer) {
  constexpr double saved_bytes_a_second = 700e6;
  Forecast& forecast = fit.forecast;
  const double saving_seconds =
      2 * static_cast<double>(fit.learner->parameters().values().nbytes()) / saved_bytes_a_second;
  forecast.start = {state.now.step, state.now.seconds + invocation.clock.seconds()};
  Team& team = *job.resources.team;
  if (is_new && job.recipe.length.seconds > 0) {
    const Overheads overheads{invocation.clock.seconds(), saving_seconds, invocation.closing_seconds()};
    const bool on_cpu = fit.learner->parameters().device().is_cpu();
    state.judged_images =
        team.broadcast(team.leads() ? images_to_judge(job, *fit.samples, forecast, overheads, on_cpu) : 0);
  }
  judge_only(state.judged_images, job, forecast, observer);
  forecast.ending_seconds = forecast.evaluation_seconds + 5 * saving_seconds + invocation.closing_seconds();
}

Error stopped_at_checkpoint(const RunFiles& files) {
  const std::map<int64_t, fs::path> saved = Checkpoints(files.folder).files();
  const int64_t step = saved.empty() ? 0 : saved.rbegin()->first;
  return {
      Failure::stopped,
      {{.code = "stopped",
        .severity = Severity::note,
        .message = step == 0 ? "stopped on request, with no step to save yet"
                             : fmt::format("stopped on request; step {} is saved in {}", step, files.folder.string()),
        .help = "run the same command again to go on from there"}}};
}

void plan_and_train(Job& job, const Invocation& invocation, const Observer& observer, RunOutcome& outcome) {
  const RunFiles& files = invocation.files;
  Hardware hardware = measure_hardware(job.resources, observer);
  std::vector<Recovery> recoveries;
  const std::optional<Checkpoint> checkpoint = Checkpoints(files.folder).newest(recoveries);
  if (!checkpoint && (fs::exists(files.last()) || fs::exists(files.best()))) {
    fail(Failure::refused, "no-checkpoint",
         fmt::format("{} has weights, but no sound checkpoint to go on from", files.folder.string()),
         "start a new run from those weights: give another --out, and --weights with one of the files",
         {.file = files.folder});
  }
  RunState state = checkpoint ? checkpoint->state : RunState{.length = job.recipe.length};
  require_room_to_extend(state, job.recipe.length);
  if (has_given_up_on(hardware.execution.precision, state)) hardware.execution.precision = Precision::fp32;
  const PlanStart start = start_after(invocation.deaths, checkpoint, hardware);
  // Earlier deaths are in the checkpoint already, unless their successors died before they wrote one.
  if (!invocation.deaths.empty()) {
    recoveries.push_back({state.now.step, "restarted",
                          fmt::format("the training process {}; restart {} goes on from step {}",
                                      describe(invocation.deaths.back()), invocation.deaths.size(), state.now.step)});
  }

  const auto load = [&](const Learner& learner) {
    if (checkpoint) return load_checkpoint(checkpoint->file, files, learner.state());
    load_start(job, learner, observer);
  };
  PlannedLearner fit = fit_plan(job, hardware, start, load, observer);
  keep_to_time(job, invocation, fit, state, !checkpoint, observer);
  outcome.state.plan = fit.plan;
  outcome.forecast = fit.forecast;
  Team& team = *job.resources.team;
  require_agreement(team, "step in the run folder", std::to_string(state.now.step));
  require_agreement(team, "kind of device", c10::DeviceTypeName(hardware.device.type(), true));
  if (team.leads()) {
    remove_partial_files(files.folder);
    remove_partial_files(files.folder / "checkpoints");
    require_disk_space(job, *fit.learner, invocation);
    invocation.on_planned(fit.plan, fit.forecast);
    outcome.started = true;
  }
  if (state.now.step > 0) observer.log(fmt::format("resuming after step {}", state.now.step));

  Run run(job, invocation, observer, fit, state);
  try {
    run.train(std::move(recoveries));
  } catch (const Error& error) {
    run.describe(outcome);
    if (error.failure() == Failure::stopped || error.diagnostics()[0].code == "out-of-memory")
      run.save_before_leaving();
    if (error.diagnostics()[0].code == "stopped") throw stopped_at_checkpoint(files);
    throw;
  }
  run.describe(outcome);
}

}  // namespace

std::pair<Plan, Forecast> plan_job(Job& job, const Invocation& invocation, const Observer& observer) {
  PlannedLearner fit = fit_plan(
      job, measure_hardware(job.resources, observer), {},
      [&](const Learner& learner) { load_start(job, learner, observer); }, observer);
  if (const auto excess = fit.budget->excess()) observer.diagnostic(*excess);
  RunState state;
  keep_to_time(job, invocation, fit, state, true, observer);
  return {fit.plan, fit.forecast};
}

void run_job(Job& job, const Invocation& invocation, const Observer& observer, RunOutcome& outcome) {
  try {
    plan_and_train(job, invocation, observer, outcome);
  } catch (const std::exception& error) {
    if (classify(error) == Fault::device_poisoned) throw DevicePoisoned(error.what());
    throw;
  }
}

}  // namespace lanner
