#include "lanner/runs/run_pages.h"

#include <fmt/chrono.h>

#include "lanner/base/units.h"
#include "lanner/report/browser.h"
#include "lanner/runs/plan_report.h"
#include "lanner/train/loader.h"

namespace lanner {

void RunPages::refresh(const RunOutcome& outcome, const std::string& status, bool may_decode) {
  try {
    if (may_decode) draw_pictures(outcome);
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

void RunPages::draw_pictures(const RunOutcome& outcome) {
  if (samples_.empty()) {
    for (const auto& [file, picture] : fed_samples(job_, 6, report::picture_side))
      samples_.push_back(report::picture_for_page(picture, file.filename()));
  }
  if (!outcome.evaluation || !outcome.evaluation->mistakes || outcome.details == drawn_details_) return;
  worst_ = report::worst_pictures(*outcome.evaluation->mistakes, job_.judged(), class_names(job_.recipe.model.classes),
                                  job_.recipe.model.pixel_range);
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
  auto figures = evaluation ? report::headline_figures(*evaluation) : report::Figures();
  figures.emplace_back(fmt::format("at {:%F %R} UTC", fmt::gmtime(std::time(nullptr))), status);
  figures.emplace_back("steps", format_count(state.now.step));
  figures.emplace_back("time", format_seconds(state.now.seconds));
  page.figures(figures);
  page.section("What most limits this model");
  if (!evaluation)
    page.paragraph("No evaluation is stored with its weights. `lanner eval RUN --report FILE.html` judges them.");
  for (const report::Limit& limit : limits_of(outcome, status)) page.paragraph(limit.advice, limit.headline);

  // On a CPU the budget is by default all that is free, which would flatten the curve.
  const bool budget_binds = outcome.forecast.budget_bytes < 3 * outcome.peak_bytes;
  report::add_curves(page, state.log, budget_binds ? outcome.forecast.budget_bytes : 0);
  if (evaluation) report::add_evaluation(page, *evaluation, class_names(model.classes), worst_);
  if (evaluation && evaluation->mistakes && status == "finished")
    report::add_browser(page, *evaluation->mistakes, job_.judged(), class_names(model.classes), model.pixel_range);
  page.section("What the network was fed");
  page.paragraph("The run's first samples, after augmentation, with their labels. Black is padding.");
  page.gallery(samples_);

  const DatasetSummary summary = summarise(*job_.dataset);
  report::add_dataset(page, model.classes, summary);
  report::add_findings(page, diagnostics_);
  page.section("Recipe and plan");
  page.preformatted(describe(PlanReport{job_.recipe, state.plan, outcome.forecast}));
  page.paragraph(
      fmt::format("The seed is {}, and the peak of memory {}.", job_.recipe.seed, format_bytes(outcome.peak_bytes)));
  page.section("Recoveries");
  if (state.recoveries.empty()) page.paragraph("The run needed none.");
  for (const Recovery& one : state.recoveries)
    page.paragraph(one.message, fmt::format("step {}, {}:", one.step, one.kind));
  page.write(files_.report());
}

}  // namespace lanner
