#include <fmt/format.h>

#include "command.h"
#include "lanner/api/evaluate_results.h"
#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"
#include "metrics_text.h"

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

void run(const Arguments& arguments, Context& context) {
  const ResultsReport report =
      evaluate_results({.truth = arguments.text("--truth"),
                        .results = arguments.text("--results"),
                        .iou_type = arguments.text("--iou-type") == "segm" ? IouType::segm : IouType::bbox},
                       context.observer);
  show(report.boxes, report.class_names, report.images, context);
}

}  // namespace

Command eval_command() {
  return {
      .name = "eval",
      .summary = "give COCO metrics and a table of classes",
      .options = {{.name = "--truth", .value_name = "GT.json", .help = "COCO ground truth", .required = true},
                  {.name = "--results", .value_name = "DT.json", .help = "a COCO results file", .required = true},
                  {.name = "--iou-type", .value_name = "TYPE", .help = "what to compare", .choices = {"bbox", "segm"}}},
      .run = run};
}

}  // namespace lanner::cli
