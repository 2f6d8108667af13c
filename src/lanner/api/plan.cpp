#include "lanner/api/plan.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/recipe/preparation.h"
#include "lanner/recipe/unlabelled.h"
#include "lanner/train/invocation.h"

namespace lanner {

PlanReport plan(const TrainOptions& given, const Observer& listener) {
  Invocation invocation{.clock = Stopwatch(given.spent_seconds)};
  Diagnostics said;
  const Observer observer = recording(listener, said);
  TrainOptions options = given;
  options.resources.device = devices_in(given.resources.device)[0];
  Preparation prepared(options, observer, Preparation::Outlines::guessed);
  prepared.add_starting_weights(observer);
  Job& job = prepared.job;
  if (!options.load.unlabelled_paths.empty()) {
    job.recipe.reasons.push_back(
        fmt::format("a teacher is trained first, and labels {}",
                    count_of(std::ssize(unlabelled_pictures(options, job, prepared.dataset(), {}, observer)),
                             "unlabelled picture")));
  }
  invocation.closing_seconds = [&] { return closing_seconds(job); };
  const auto [chosen, forecast] = plan_job(job, invocation, observer);
  PlanReport report{job.recipe, chosen, forecast};
  warn_of_too_little_time(report, observer);
  return report;
}

}  // namespace lanner
