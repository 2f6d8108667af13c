#include <fmt/format.h>

#include "command.h"
#include "data_options.h"
#include "lanner/api/evaluate.h"
#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"
#include "metrics_text.h"
#include "training_arguments.h"

namespace lanner::cli {
namespace {

void show(const Metrics& boxes, const std::vector<std::string>& class_names, int64_t images, Context& context) {
  context.document["images"] = images;
  context.document["metrics"]["bbox"] = metrics_json(boxes);
  context.document["details"]["bbox"] = details_json(boxes, class_names);
  context.text =
      fmt::format("{}, {}, {}\n\n{}\n{}", count_of(images, "image"), count_of(boxes.objects, "object"),
                  count_of(boxes.detections, "detection"), class_table(boxes, class_names), metrics_table(boxes));
}

void run_eval(const Arguments& arguments, Context& context) {
  const bool of_files = arguments.has("--truth") && arguments.has("--results") && !arguments.has("MODEL");
  const bool of_model = arguments.has("DATA") && !arguments.has("--truth") && !arguments.has("--results");
  if (!of_files && !of_model) {
    fail(Failure::usage, "missing-argument", "eval takes a model and a dataset, or two COCO files",
         "give MODEL DATA, or --truth GT.json --results DT.json");
  }
  const IouType iou_type = arguments.text("--iou-type") == "segm" ? IouType::segm : IouType::bbox;
  if (of_model && iou_type == IouType::segm) {
    fail(Failure::usage, "bad-value", "this model gives no masks", "leave --iou-type out");
  }
  const ResultsReport report =
      of_files ? evaluate_results({arguments.text("--truth"), arguments.text("--results"), iou_type}, context.observer)
               : evaluate({arguments.text("MODEL"), arguments.text("DATA"), arguments.text("--split"),
                           read_data_options(arguments), resources_of(arguments)},
                          context.observer);
  show(report.boxes, report.class_names, report.images, context);
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "give COCO metrics and a table of classes",
          .options = with_data_options(with_resource_options(
              {{"MODEL", "", "a run folder or a weights file"},
               {"DATA", "", "a dataset's folder, data.yaml or COCO file"},
               {"--split", "NAME", "train, val (the default) or test"},
               {"--truth", "GT.json", "COCO ground truth, in place of MODEL and DATA"},
               {"--results", "DT.json", "a COCO results file, with --truth"},
               {.name = "--iou-type", .value_name = "TYPE", .help = "what to compare", .choices = {"bbox", "segm"}}})),
          .run = run_eval};
}

}  // namespace lanner::cli
