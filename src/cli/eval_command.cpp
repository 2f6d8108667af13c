#include <fmt/format.h>

#include "command.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/options.h"
#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"
#include "metrics_text.h"

namespace lanner::cli {
namespace {

void show(const ResultsReport& report, Context& context) {
  const Evaluation& evaluation = report.evaluation;
  context.document["images"] = report.images;
  context.document["metrics"] = metrics_json(evaluation);
  context.document["details"] = details_json(evaluation, report.class_names);
  context.text =
      fmt::format("{}, {}, {}\n", count_of(report.images, "image"), count_of(evaluation.main().objects, "object"),
                  count_of(evaluation.main().detections, "detection"));
  for (const auto& [kind, metrics] : evaluation.kinds()) {
    if (evaluation.masks) context.text += kind == "segm" ? "\nMasks\n" : "\nBoxes\n";
    context.text += fmt::format("\n{}\n{}", class_table(*metrics, report.class_names), metrics_table(*metrics));
  }
  if (const auto& mistakes = evaluation.mistakes; mistakes && mistakes->threshold) {
    context.text += fmt::format("\nthe best score threshold here is {:.2f}, with precision {:.3f} and recall {:.3f}\n",
                                *mistakes->threshold, mistakes->precision(), mistakes->recall());
  }
}

void run_eval(const OptionValues& arguments, Context& context) {
  const bool of_files =
      arguments.contains("--truth") && arguments.contains("--results") && !arguments.contains("MODEL");
  const bool of_model =
      arguments.contains("DATA") && !arguments.contains("--truth") && !arguments.contains("--results");
  if (!of_files && !of_model) {
    fail(Failure::usage, "missing-argument", "eval takes a model and a dataset, or two COCO files",
         "give MODEL DATA, or --truth GT.json --results DT.json");
  }
  auto options = options_from<EvalCommandOptions>(arguments);
  const fs::path page = options.of_files.report = options.of_model.report;
  const ResultsReport report =
      of_files ? evaluate_results(options.of_files, context.observer) : evaluate(options.of_model, context.observer);
  if (options.of_files.iou_type == IouType::segm && !report.evaluation.masks) {
    fail(Failure::usage, "bad-value", "the model gives no masks, or the split has none", "leave --iou-type out");
  }
  show(report, context);
  if (!page.empty()) context.text += fmt::format("\nreport: {}\n", page.string());
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "give COCO metrics and a table of classes",
          .options = options_in(option_table<EvalCommandOptions>()),
          .run = run_eval,
          .examples = {"run my-data --split test --report test.html", "--truth truth.json --results detections.json"}};
}

}  // namespace lanner::cli
