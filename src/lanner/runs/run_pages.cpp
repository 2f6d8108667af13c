#include "lanner/runs/run_pages.h"

#include <fmt/chrono.h>

#include "lanner/base/units.h"
#include "lanner/report/browser.h"
#include "lanner/report/evaluation_parts.h"
#include "lanner/runs/plan_report.h"
#include "lanner/train/loader.h"

namespace lanner {

void RunPages::refresh(const RunOutcome& outcome, const std::string& status, bool may_decode) {
  try {
    if (may_decode) draw_pictures(outcome, status == "finished");
    write_page(outcome, status);
    events_.update(outcome.state.log, outcome.state.now.seconds);
  } catch (const std::exception& error) {
    if (std::exchange(warned_, true)) return;
    observer_.diagnostic({.code = "report-not-written",
                          .severity = Severity::warning,
                          .message = fmt::format("the report is not up to date: {}", error.what()),
                          .help = "training goes on; `lanner eval --report FILE` writes a report of the weights"});
  }
}

void RunPages::draw_pictures(const RunOutcome& outcome, bool is_finished) {
  if (samples_.empty()) {
    for (const auto& [file, picture] : fed_samples(job_, 6, report::picture_side))
      samples_.push_back(report::picture_for_page(picture, file.filename()));
  }
  if (!outcome.evaluation || (outcome.details == drawn_details_ && !is_finished)) return;
  constexpr size_t most_while_training = 6;
  const ModelDescription& model = job_.recipe.model;
  images_ = report::browser_json(*outcome.evaluation, {job_.judged(), class_names(model.classes), model.pixel_range},
                                 is_finished ? Mistakes::most_marked_images : most_while_training);
  drawn_details_ = outcome.details;
}

std::vector<report::Limit> RunPages::limits_of(const RunOutcome& outcome, const std::string& status) const {
  if (!outcome.evaluation || !outcome.evaluation->mistakes) return {};
  const ModelDescription& model = job_.recipe.model;
  const DatasetSummary summary = summarise(*job_.dataset);
  const auto training = std::ranges::find(summary.splits, "train", &SplitSummary::name);
  return report::limits_of(*outcome.evaluation,
                           {class_names(model.classes), training->objects_by_class, to_string(model.size),
                            status == "finished" ? report::Log(outcome.state.log) : report::Log()});
}

void RunPages::write_page(const RunOutcome& outcome, const std::string& status) const {
  const RunState& state = outcome.state;
  const ModelDescription& model = job_.recipe.model;
  const std::optional<Evaluation>& evaluation = outcome.evaluation;
  report::Page page(fmt::format("{} in {}", model.name, files_.folder.string()), status == "training");
  page.subtitle(fmt::format("{} in {} · {:%F %R} UTC", count_of(state.now.step, "step"),
                            format_seconds(state.now.seconds), fmt::gmtime(std::time(nullptr))),
                status);
  if (evaluation) {
    report::add_verdict(page, *evaluation, limits_of(outcome, status), diagnostics_);
    report::add_evaluation(page, *evaluation, class_names(model.classes), images_);
  } else {
    page.paragraph("No evaluation is stored with its weights. `lanner eval RUN --report FILE.html` judges them.");
  }
  // On a CPU the budget is by default all that is free, which would flatten the curve.
  const bool budget_binds = outcome.forecast.budget_bytes < 3 * outcome.peak_bytes;
  report::add_curves(page, state.log, budget_binds ? outcome.forecast.budget_bytes : 0);
  page.section("What the network was fed", evaluation ? report::Place::folded : report::Place::whole);
  page.note("The run's first samples, after augmentation, with their labels. Black is padding.");
  page.gallery(samples_);

  report::add_dataset(page, model.classes, summarise(*job_.dataset), report::Place::folded);
  page.section("Recipe and plan", report::Place::folded);
  page.preformatted(describe(PlanReport{job_.recipe, state.plan, outcome.forecast}));
  page.paragraph(
      fmt::format("The seed is {}, and the peak of memory {}.", job_.recipe.seed, format_bytes(outcome.peak_bytes)));
  page.section("Recoveries", state.recoveries.empty() ? report::Place::folded : report::Place::whole);
  if (state.recoveries.empty()) page.paragraph("The run needed none.");
  for (const Recovery& one : state.recoveries)
    page.paragraph(one.message, fmt::format("step {}, {}:", one.step, one.kind));
  report::add_findings(page, diagnostics_);
  page.write(files_.report());
}

}  // namespace lanner
