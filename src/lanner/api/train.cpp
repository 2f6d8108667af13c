#include "lanner/api/train.h"

#include <fmt/format.h>

#include "lanner/api/config_file.h"
#include "lanner/api/dataset_record.h"
#include "lanner/api/plan.h"
#include "lanner/api/preparation.h"
#include "lanner/api/resuming.h"
#include "lanner/base/diagnostic_json.h"
#include "lanner/machine/folder_lock.h"
#include "lanner/train/trainer.h"

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryReport, budget_bytes, planned_bytes, peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainReport, status, steps, seconds, step_seconds, planning_seconds, recipe, plan,
                                   memory, recoveries, metrics, details)

namespace {

constexpr int summary_version = 1;

/// The report of a run that has finished. A summary that cannot be read is written again by resuming.
std::optional<TrainReport> finished_report(const RunFiles& files) {
  if (!fs::exists(files.summary()) || !fs::exists(files.best())) return std::nullopt;
  try {
    const Json json = Json::parse(read_file(files.summary()));
    require_known_format(files.summary(), json.at("format_version").dump(), summary_version);
    auto report = json.get<TrainReport>();
    return report.status == "finished" ? std::optional(std::move(report)) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

void fill(TrainReport& report, const RunOutcome& outcome) {
  report.steps = outcome.state.now.step;
  report.seconds = outcome.state.now.seconds;
  report.step_seconds = median_step_seconds(outcome.state);
  report.planning_seconds = outcome.forecast.planning_seconds;
  report.plan = outcome.state.plan;
  report.memory = {outcome.forecast.budget_bytes, outcome.forecast.planned_bytes, outcome.peak_bytes};
  report.recoveries = recoveries_json(outcome.state.recoveries);
  report.metrics = outcome.metrics;
  report.details = outcome.details;
}

const char* status_after(const Error& error) { return error.failure() == Failure::stopped ? "stopped" : "failed"; }

void write_summary(const RunFiles& files, const TrainReport& report, const Diagnostics& diagnostics) {
  Json summary{{"format_version", summary_version}};
  summary.update(report_json(report));
  summary["diagnostics"] = diagnostics_json(diagnostics);
  write_file(files.summary(), json_text(summary) + "\n");
}

void check_and_train(const TrainOptions& given, const Observer& listener, TrainReport& report) {
  Sitting sitting{{given.out}, Stopwatch(given.spent_seconds), given.deaths};
  const RunFiles& files = sitting.files;
  Diagnostics diagnostics;
  Observer observer = listener;
  observer.diagnostic = [&](const Diagnostic& diagnostic) {
    diagnostics.push_back(diagnostic);
    listener.diagnostic(diagnostic);
  };

  // A new folder is made only once the data has passed its check.
  std::optional<FolderLock> lock;
  if (fs::exists(files.folder)) lock.emplace(files.folder);
  const SettingValues saved = fs::exists(files.recipe()) ? read_config(files.recipe()) : SettingValues();
  const TrainOptions options = continued(given, saved, files.recipe());
  const Dataset dataset = training_data(options, observer);
  if (!lock) lock.emplace(files.folder);
  Job job = draft_job(options, dataset, observer);
  const DatasetRecord record = DatasetRecord::of(dataset, job.recipe.entry->masks);
  if (fs::exists(files.recipe())) {
    const SettingValues settings = recipe_settings(job.recipe, options.load);
    require_same_recipe(read_config(files.recipe()), settings, options.extend, files.recipe());
    if (fs::exists(files.dataset())) DatasetRecord::read(files.dataset()).require_same(record, files.folder);
    if (auto finished = finished_report(files); finished && (settings == saved || !options.extend)) {
      report = std::move(*finished);
      return observer.log("this run has finished; to train it further, give a longer length and --extend");
    }
  }
  add_starting_weights(job, options, observer);
  report.recipe = recipe_json(job.recipe);

  sitting.on_planned = [&](const Plan& plan, const Forecast& forecast) {
    observer.log(describe(PlanReport{job.recipe, plan, forecast}));
    fs::remove(files.summary());
    record.write(files.dataset());
    write_config(files.recipe(), recipe_settings(job.recipe, options.load));
  };
  RunOutcome outcome;
  try {
    run_job(job, sitting, observer, outcome);
  } catch (const Error& error) {
    report.status = status_after(error);
    if (!outcome.started) throw;
    fill(report, outcome);
    diagnostics.insert(diagnostics.end(), error.diagnostics().begin(), error.diagnostics().end());
    if (error.diagnostics()[0].code != "disk-full") write_summary(files, report, diagnostics);
    throw;
  }
  fill(report, outcome);
  TrainReport finished = report;
  finished.status = "finished";
  write_summary(files, finished, diagnostics);
  report = std::move(finished);
}

}  // namespace

Json report_json(const TrainReport& report) { return report; }

void train(const TrainOptions& options, const Observer& observer, TrainReport& report) {
  try {
    check_and_train(options, observer, report);
  } catch (const Error& error) {
    report.status = status_after(error);
    throw;
  }
}

}  // namespace lanner
