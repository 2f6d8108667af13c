#include "lanner/api/evaluate_results.h"

#include "lanner/metrics/coco_files.h"
#include "lanner/metrics/summary.h"

namespace lanner {

ResultsReport evaluate_results(const EvaluateResultsOptions& options, const Observer& observer) {
  if (options.iou_type == IouType::segm) {
    fail(Failure::usage, "not-supported", "evaluating masks is not supported yet", "use --iou-type bbox");
  }
  const CocoPair pair = read_coco_pair(options.truth, options.results);
  for (const Diagnostic& warning : pair.warnings) observer.diagnostic(warning);
  ResultsReport report{pair.class_names, pair.images,
                       evaluate_boxes(pair.truth, pair.detections, static_cast<int>(pair.class_names.size()))};
  for (const Diagnostic& warning : metrics_warnings(report.boxes)) observer.diagnostic(warning);
  return report;
}

}  // namespace lanner
