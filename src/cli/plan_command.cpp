#include <fmt/format.h>

#include "command.h"
#include "lanner/api/options.h"
#include "lanner/api/plan.h"

namespace lanner::cli {
namespace {

void run_plan(const OptionValues& arguments, Context& context) {
  TrainOptions options = train_options_from(arguments);
  options.out.clear();
  const PlanReport report = plan(options, context.observer);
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
  return {.name = "plan",
          .summary = "show a run's recipe, plan, peak memory and time, and train nothing",
          .options = training_command_options(false),
          .run = run_plan,
          .examples = {fmt::format("my-data --model {} --memory 3GiB", default_spec(false, Task::masks).name)}};
}

}  // namespace lanner::cli
