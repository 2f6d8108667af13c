#include "command.h"
#include "lanner/api/plan.h"
#include "training_arguments.h"

namespace lanner::cli {
namespace {

void run_plan(const Arguments& arguments, Context& context) {
  const PlanReport report = plan(train_options_of(arguments), context.observer);
  const Forecast& forecast = report.forecast;
  context.document = {{"recipe", recipe_json(report.recipe)},
                      {"plan", report.plan},
                      {"memory", {{"budget_bytes", forecast.budget_bytes}, {"planned_bytes", forecast.planned_bytes}}},
                      {"expected_step_seconds", forecast.step_seconds},
                      {"expected_seconds", expected_seconds(report)},
                      {"planning_seconds", forecast.planning_seconds}};
  context.text = describe(report) + "\n";
}

}  // namespace

Command plan_command() {
  return {
      .name = "plan",
      .summary = "show a run's recipe, plan, peak memory and time, and train nothing",
      .options = with_training_options({{"DATA", "", "a dataset's folder, data.yaml or COCO file", true},
                                        {"--out", "RUN", "ignored, so that a train command can be planned as it is"}}),
      .run = run_plan,
      .examples = {"my-data --model mask-rcnn-r50 --memory 3GiB"}};
}

}  // namespace lanner::cli
