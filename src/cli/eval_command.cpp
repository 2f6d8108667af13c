#include <fmt/format.h>

#include "command.h"
#include "data_options.h"
#include "lanner/api/evaluate.h"
#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"
#include "metrics_text.h"
#include "model_options.h"
#include "training_arguments.h"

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

void run_eval(const Arguments& arguments, Context& context) {
  const bool of_files = arguments.has("--truth") && arguments.has("--results") && !arguments.has("MODEL");
  const bool of_model = arguments.has("DATA") && !arguments.has("--truth") && !arguments.has("--results");
  if (!of_files && !of_model) {
    fail(Failure::usage, "missing-argument", "eval takes a model and a dataset, or two COCO files",
         "give MODEL DATA, or --truth GT.json --results DT.json");
  }
  const IouType iou_type = arguments.text("--iou-type") == "segm" ? IouType::segm : IouType::bbox;
  const ResultsReport report =
      of_files ? evaluate_results(
                     {arguments.text("--truth"), arguments.text("--results"), iou_type, arguments.text("--report")},
                     context.observer)
               : evaluate({arguments.text("MODEL"), arguments.text("DATA"), arguments.text("--split"),
                           read_data_options(arguments), resources_of(arguments), model_choices_of(arguments),
                           arguments.text("--report")},
                          context.observer);
  if (iou_type == IouType::segm && !report.evaluation.masks) {
    fail(Failure::usage, "bad-value", "the model gives no masks, or the split has none", "leave --iou-type out");
  }
  show(report, context);
  if (arguments.has("--report")) context.text += fmt::format("\nreport: {}\n", arguments.text("--report"));
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "give COCO metrics and a table of classes",
          .options = with_data_options(with_resource_options(with_model_options(
              {{"MODEL", "", "a run folder, a weights file or an ONNX file"},
               {"DATA", "", "a dataset's folder, data.yaml or COCO file"},
               {"--split", "NAME", "train, val (the default) or test"},
               {"--report", "FILE.html", "write curves, mistakes and the worst images as a web page"},
               {"--truth", "GT.json", "COCO ground truth, in place of MODEL and DATA"},
               {"--results", "DT.json", "a COCO results file, with --truth"},
               {.name = "--iou-type",
                .value_name = "TYPE",
                .help = "what to compare in a results file",
                .choices = {"bbox", "segm"}}}))),
          .run = run_eval,
          .examples = {"run my-data --split test --report test.html", "--truth truth.json --results detections.json"}};
}

}  // namespace lanner::cli
