#include <fmt/format.h>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/api/plan.h"
#include "lanner/api/train.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/frame_rate.h"
#include "lanner/metrics/deviations.h"
#include "lanner/metrics/summary.h"
#include "lanner/models/catalog.h"
#include "lanner/ranks/team.h"

namespace lanner::cli {
namespace {

/// A crash inside a device's library counts too. Ranks are not started again.
std::optional<int> devices_lost(const Context& context) {
  if (context.team->size() > 1) return std::nullopt;
  return std::ranges::count_if(context.deaths, [](const Death& one) { return one.cause != Death::Cause::memory; });
}

void run_plan(const OptionValues& arguments, Context& context) {
  TrainOptions options = train_options_from(arguments);
  options.resources.devices_lost = devices_lost(context);
  options.out.clear();
  const PlanReport report = plan(options, context.observer);
  const Forecast& forecast = report.forecast;
  context.document = {{"recipe", recipe_json(report.recipe)},
                      {"plan", report.plan},
                      {"memory", {{"budget_bytes", forecast.budget_bytes}, {"planned_bytes", forecast.planned_bytes}}},
                      {"expected_step_seconds", forecast.step_seconds},
                      {"expected_seconds", expected_seconds(report)},
                      {"planning_seconds", forecast.planning_seconds}};
  if (report.recipe.views > 0) context.document["expected_image_seconds"] = forecast.image_seconds;
  if (report.recipe.spec->trains_on_crops()) context.document["expected_feature_seconds"] = forecast.encoding_seconds;
  if (report.recipe.views > 0 || !report.recipe.reasons.empty()) context.document["reasons"] = report.recipe.reasons;
  context.text = describe(report) + "\n";
}

/// Each class's figures from a report's details. Of many, those with the lowest AP, and the names of any with none.
std::string classes_text(const Json& details) {
  constexpr size_t most_shown = 20;
  if (!details.contains("bbox") || !details["bbox"]["classes"][0].contains("threshold")) return "";
  auto classes = details["bbox"]["classes"].get<std::vector<Json>>();
  // The shape that such a model is for stands beside the box.
  const char* finer = details.contains("keypoints") ? "keypoints" : details.contains("obb") ? "obb" : nullptr;
  for (size_t i = 0; finer != nullptr && i < classes.size(); ++i)
    classes[i]["finer"] = details[finer]["classes"][i]["AP"];
  std::vector<std::string> unjudged;
  for (const Json& one : classes) {
    if (one["AP"].is_null()) unjudged.push_back(one["name"]);
  }
  if (classes.size() > most_shown) std::erase_if(classes, [](const Json& one) { return one["AP"].is_null(); });
  const size_t count = classes.size();
  if (count > most_shown)
    std::ranges::stable_sort(classes, {}, [](const Json& one) { return one["AP"].get<double>(); });
  std::vector<Row> rows{{"class", "objects", "box AP", "threshold", "precision", "recall"}};
  if (finer != nullptr) rows[0].insert(rows[0].begin() + 3, fmt::format("{} AP", finer));
  for (const Json& one : std::span(classes).first(std::min(count, most_shown))) {
    const auto figure = [&](const char* key) {
      return one[key].is_null() ? "n/a" : fmt::format("{:.3f}", one[key].get<double>());
    };
    rows.push_back({one["name"], format_count(one["objects"]), figure("AP"),
                    fmt::format("{:.2f}", one["threshold"].get<double>()), figure("precision"), figure("recall")});
    if (finer != nullptr) rows.back().insert(rows.back().begin() + 3, figure("finer"));
  }
  return fmt::format("\n{}{}{}\n", format_table(rows),
                     count > most_shown ? fmt::format("and {} with a higher AP\n", count - most_shown) : "",
                     unjudged.empty() ? "" : printable(unjudged_text(unjudged)) + "\n");
}

/// Runs `work`, and puts its report in the document however it ends.
void report_on(Context& context, const fs::path& run_folder, const std::function<void(TrainReport&)>& work) {
  TrainReport report;
  try {
    work(report);
  } catch (...) {
    context.document = report_json(report);
    throw;
  }
  context.document = report_json(report);
  context.text = fmt::format("trained {} in {}; peak memory {}\n", count_of(report.steps, "step"),
                             format_seconds(report.seconds), format_bytes(report.memory.peak_bytes));
  for (const Shape& shape : all_shapes()) {
    const std::string kind(shape.key);
    const Json figures = report.metrics.value(kind, Json::object());
    if (!figures.contains("AP") || figures["AP"].is_null()) continue;
    const Json details = report.details.value(kind, Json::object());
    const std::string median = deviation_text(details);
    context.text += fmt::format("best {} AP {:.3f}, AP50 {:.3f} on val{}\n", shape.name, figures["AP"].get<double>(),
                                figures["AP50"].get<double>(), median.empty() ? "" : "; " + median);
    if (const std::string oks = oks_text(details); !oks.empty()) context.text += oks + "\n";
    if (const std::string made = made_masks_text(details); !made.empty()) context.text += made + "\n";
  }
  if (!report.reported.is_null())
    context.text += fmt::format("what predict reports there: {}\n", reported_text(report.reported));
  if (!report.frames_per_second.is_null()) {
    context.text +=
        fmt::format("it predicts {} frames a second here, one at a time\n", rate_text(report.frames_per_second));
  }
  context.text += classes_text(report.details);
  if (!report.recoveries.empty()) {
    context.text +=
        fmt::format("{}, listed in summary.json\n", count_of(std::ssize(report.recoveries), "recovery", "recoveries"));
  }
  context.text += fmt::format("weights: {}\n", (run_folder / "best.safetensors").string());
  if (const fs::path page = run_folder / "report.html"; fs::exists(page))
    context.text += fmt::format("report: {}\n", page.string());
  if (!report.limits.empty()) context.text += "\nWhat most limits this model:\n";
  for (const Json& limit : report.limits)
    context.text +=
        printable(fmt::format("  {} {}", limit["headline"].get<std::string>(), limit["advice"].get<std::string>())) +
        "\n";
}

void run_train(const OptionValues& arguments, Context& context) {
  TrainOptions options = train_options_from(arguments);
  options.resources.devices_lost = devices_lost(context);
  options.deaths = context.deaths;
  options.resources.team = context.team;
  options.spent_seconds = context.spent_seconds;
  report_on(context, options.out, [&](TrainReport& report) { train(options, context.observer, report); });
  context.text += fmt::format("\nTo try it on your pictures:\n  lanner predict {} PHOTOS --out found\n",
                              printable(shell_word(options.out.string())));
}

void run_demo(const OptionValues& arguments, Context& context) {
  const auto [folder, resources] = options_from<DemoOptions>(arguments);
  fs::path pictures;
  report_on(context, folder / "run", [&](TrainReport& report) {
    pictures = demo(folder, resources, context.observer, report).predictions_file.parent_path();
  });
  context.document["pictures"] = pictures.string();
  context.text += fmt::format("pictures of its predictions: {}\n", pictures.string());
}

const std::string& example_model() { return default_spec(false, Task::masks).name; }

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "show a run's recipe, plan, peak memory and time, and train nothing",
          .options = training_command_options(false),
          .run = run_plan,
          .supervised = true,  // as `train` is, since a forked process has less code resident
          .examples = {fmt::format("my-data --model {} --memory 3GiB", example_model())}};
}

Command train_command() {
  return {.name = "train",
          .summary = "check, plan, train and evaluate; the same command again resumes",
          .options = training_command_options(true),
          .run = run_train,
          .supervised = true,
          .blank_document = report_json({}),
          .rank_count =
              [](const OptionValues& arguments) {
                return static_cast<int>(devices_in(train_options_from(arguments).resources.device).size());
              },
          .examples = {"my-data --out run --time 10m",
                       fmt::format("my-data --out run --model {} --epochs 12 --memory 3GiB", example_model()),
                       "my-data --out run --epochs 40 --extend"}};
}

Command demo_command() {
  return {.name = "demo",
          .summary = "generate a small dataset, train on it and draw predictions",
          .options = options_in(option_table<DemoOptions>()),
          .run = run_demo,
          .supervised = true,
          .blank_document = report_json({}),
          .examples = {"--out lanner-demo"}};
}

}  // namespace lanner::cli
