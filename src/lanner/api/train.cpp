#include "lanner/api/train.h"

#include <fmt/ranges.h>

#include "lanner/api/plan.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/shapes.h"
#include "lanner/inference/frame_rate.h"
#include "lanner/inference/hardware.h"
#include "lanner/machine/process.h"
#include "lanner/ranks/team.h"
#include "lanner/recipe/drafting.h"
#include "lanner/recipe/preparation.h"
#include "lanner/recipe/unlabelled.h"
#include "lanner/report/browser.h"
#include "lanner/runs/run_folder.h"
#include "lanner/runs/run_pages.h"
#include "lanner/train/invocation.h"

namespace lanner {
namespace {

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
  if (outcome.evaluation) report.reported = reported_json(*outcome.evaluation);
}

const char* status_after(const Error& error) { return error.failure() == Failure::stopped ? "stopped" : "failed"; }

/// The run is planned first, so that no teacher is trained for one that cannot follow.
void label_unlabelled(const TrainOptions& options, const Preparation& prepared, Invocation& invocation,
                      const std::function<void()>& write_records, const Observer& observer) {
  Job planned = prepared.job;
  plan_job(planned, invocation, {.progress = observer.progress, .stop_requested = observer.stop_requested});
  std::vector<LabelledImage> pictures;
  if (options.resources.team->leads()) {
    pictures =
        unlabelled_pictures(options, prepared.job, prepared.dataset(), drafts_folder(invocation.files), observer);
    observer.log(
        fmt::format("training a teacher first, to label {}", count_of(std::ssize(pictures), "unlabelled picture")));
    write_records();
  }
  const double earlier_seconds = draft_labels(options, prepared.job, std::move(pictures), observer);
  invocation.clock = Stopwatch(invocation.clock.seconds() + earlier_seconds);
}

/// Outlining is part of --time, but takes no more than half of it.
void leave_time_to_train(const Preparation& prepared, Invocation& invocation, const Observer& observer) {
  const double limit = prepared.job.recipe.length.seconds;
  const double excess = prepared.job.resources.team->broadcast(prepared.outlining_seconds) - limit / 2;
  if (limit == 0 || excess <= 0) return;
  invocation.clock = Stopwatch(std::max(0.0, invocation.clock.seconds() - excess));
  observer.diagnostic(
      {.code = "outlined-past-time",
       .severity = Severity::warning,
       .message = fmt::format("outlining the boxes took {}, which is over half of --time, so the run will end {} late",
                              format_seconds(excess + limit / 2), format_seconds(excess)),
       .help = "the masks are cached, so the next run on this data has all of its time for training"});
}

void measure_rate(const Preparation& prepared, const RunFiles& files, const Observer& observer, TrainReport& report) {
  const Job& job = prepared.job;
  const double rate = frames_per_second(files.best(), *prepared.dataset().find_split("val"), job.resources, {});
  report.frames_per_second = rate;
  if (rate >= job.recipe.fps) return;
  observer.diagnostic(
      {.code = "rate-missed",
       .severity = Severity::warning,
       .message = fmt::format("the model now predicts {} frames a second, which is less than --fps {:g}",
                              rate_text(rate), job.recipe.fps),
       .help =
           "if other programs are busy, measure again with `lanner predict`; else train again with a higher --fps"});
}

void check_and_train(const TrainOptions& given, const Observer& listener, TrainReport& report) {
  Invocation invocation{{given.out}, Stopwatch(given.spent_seconds), given.deaths};
  const RunFiles& files = invocation.files;
  Diagnostics diagnostics;
  const Observer observer = recording(listener, diagnostics);

  // A new folder is made only once the data has passed its check, and a finished run may lie where nobody can write.
  std::optional<FolderLock> lock;
  Team& team = *given.resources.team;
  const auto lock_if_writable = [&] {
    try {
      if (team.leads() && !lock) lock.emplace(files.folder);
    } catch (const Error& error) {
      if (error.diagnostics()[0].code != "cannot-write" || !fs::exists(files.summary())) throw;
    }
  };
  const OptionValues saved = saved_recipe(files);
  if (fs::exists(files.folder)) lock_if_writable();
  TrainOptions options = resumed_options(given, saved, files.recipe());
  options.resources = for_this_rank(options.resources);
  Preparation prepared(options, observer, Preparation::Outlines::made, lock_if_writable);
  leave_time_to_train(prepared, invocation, observer);
  Job& job = prepared.job;
  const DatasetRecord& record = prepared.record;
  bool extended = false;
  if (has_recipe(files)) {
    extended = compare_recipes(read_options_file(files.recipe()), saved_options(job.recipe, options.load),
                               options.extend, files.recipe());
    require_same_data(files, record, observer);
    if (auto finished = finished_report(files);
        finished && !extended && !(options.extend && has_other_length(*finished, job.recipe))) {
      report = std::move(*finished);
      return observer.log("this run has finished; to train it further, give a longer length and --extend");
    }
  }
  if (team.leads() && !lock) lock.emplace(files.folder);
  if (team.leads()) claim_run_files(files, extended ? &job.recipe : nullptr, observer);
  prepared.add_starting_weights(observer);
  report.recipe = recipe_json(job.recipe);
  require_agreement(team, "recipe", json_text(report.recipe, -1));
  if (team.size() > 1) require_agreement(team, "data, by its digest", sha256(nlohmann::json(record.splits).dump()));

  const auto write_records = [&] {
    remove_output(files.summary());
    // One that has been edited stays, since it has been found to say the same.
    if (may_replace(files.dataset())) record.write(files.dataset());
    if (may_replace(files.recipe())) write_options_file(files.recipe(), saved_options(job.recipe, options.load));
  };
  invocation.on_planned = [&](const Plan& plan, const Forecast& forecast) {
    observer.log(describe(PlanReport{job.recipe, plan, forecast}));
    if (saved.empty()) warn_of_too_little_time({job.recipe, plan, forecast}, observer);
    write_records();
  };
  RunPages pages(job, files, diagnostics, observer);
  invocation.on_change = [&](const RunOutcome& so_far, bool idle) { pages.refresh(so_far, "training", idle); };
  invocation.page_script_bytes = report::Page::script_bytes();
  invocation.closing_seconds = [&] { return closing_seconds(job); };
  if (job.validation() != nullptr) {
    invocation.closing_bytes = std::min(report::most_browser_bytes, 64 * kibibyte * std::ssize(job.judged().images));
  }
  RunOutcome outcome;
  try {
    if (!options.load.unlabelled_paths.empty()) {
      if (saved.empty() && team.leads()) forget_drafts(files);
      if (!team.broadcast(has_drafts(files))) label_unlabelled(options, prepared, invocation, write_records, observer);
      add_drafts(options, job, observer);
    }
    run_job(job, invocation, observer, outcome);
  } catch (const Error& error) {
    report.status = status_after(error);
    if (!outcome.started) throw;
    fill(report, outcome);
    diagnostics.insert(diagnostics.end(), error.diagnostics().begin(), error.diagnostics().end());
    if (error.diagnostics()[0].code == "disk-full") throw;
    pages.refresh(outcome, report.status, false);
    write_summary(files, report, diagnostics);
    throw;
  }
  fill(report, outcome);
  TrainReport finished = report;
  finished.status = "finished";
  if (team.leads()) {
    if (job.recipe.fps > 0) measure_rate(prepared, files, observer, finished);
    for (const auto& [code, headline, advice] : pages.limits_of(outcome, finished.status))
      finished.limits.push_back({{"code", code}, {"headline", headline}, {"advice", advice}});
    pages.refresh(outcome, finished.status, true);
    write_summary(files, finished, diagnostics);
  }
  report = std::move(finished);
}

}  // namespace

void train(const TrainOptions& options, const Observer& observer, TrainReport& report) {
  Team& team = *options.resources.team;
  if (team.size() > 1) observer.log(fmt::format("{}", fmt::join(team.names(), "\n")));
  try {
    check_and_train(options, observer, report);
    team.wait();
  } catch (const Error& error) {
    report.status = status_after(error);
    team.share_failure(error);
    throw;
  } catch (const std::exception& error) {
    if (team.size() == 1) throw;
    // No rank can be started again by itself, so a lost device stops them all.
    const bool lost = dynamic_cast<const DevicePoisoned*>(&error) != nullptr;
    const Error shared(lost ? Failure::stopped : Failure::bug,
                       {{.code = lost ? "device-failed" : "bug", .message = error.what(), .help = rank_lost_help}});
    team.share_failure(shared);
    throw Error(shared);
  }
}

PredictReport demo(const fs::path& folder, const Resources& resources, const Observer& observer, TrainReport& report) {
  const TrainOptions options{.data = folder / "data",
                             .out = folder / "run",
                             .recipe = {.model = default_spec(true, Task::boxes).name,
                                        .weights = "none",
                                        .size = SizeRule{128, 128},
                                        .batch = 4,
                                        .length = Span{300}},
                             .resources = resources,
                             .eval_every = Span{100}};
  saved_recipe({options.out});  // to refuse a user's folder before anything is written
  require_replaceable(folder / "predictions" / "predictions.json");
  write_shapes_dataset(options.data, {.train_images = 400, .val_images = 40, .size = {256, 256}});
  train(options, observer, report);

  const Dataset dataset = load_dataset(options.data, {}, {});
  PredictOptions drawing{.model = options.out, .out = folder / "predictions", .resources = resources};
  for (const LabelledImage& image : dataset.find_split("val")->images) drawing.inputs.push_back(image.file.path);
  return predict(drawing, observer);
}

}  // namespace lanner
