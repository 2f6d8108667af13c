#include "lanner/api/evaluate_results.h"

#include "lanner/api/evaluation_page.h"
#include "lanner/metrics/coco_files.h"
#include "lanner/metrics/summary.h"

namespace lanner {

ResultsReport evaluate_results(const EvaluateResultsOptions& options, const Observer& listener) {
  report::require_page_name(options.report);
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  const bool of_masks = options.iou_type == IouType::segm;
  MaskEvaluation masks;
  const CocoPair pair = of_masks ? read_coco_masks(options.truth, options.results, masks)
                                 : read_coco_pair(options.truth, options.results);
  for (const Diagnostic& warning : pair.warnings) observer.diagnostic(warning);
  const auto classes = static_cast<int>(pair.class_names.size());
  ResultsReport report{pair.class_names, pair.images};
  if (of_masks) {
    report.evaluation.masks = masks.metrics(classes);
  } else {
    report.evaluation.boxes = report.boxes = evaluate_boxes(pair.truth, pair.detections, classes);
  }
  for (const Diagnostic& warning : metrics_warnings(report.evaluation.main())) observer.diagnostic(warning);
  if (options.report.empty()) return report;

  if (!of_masks) report.evaluation.mistakes = find_mistakes(pair.truth, pair.detections);
  write_evaluation_page(options.report, options.results.string() + " against " + options.truth.string(), report,
                        {pair.class_names}, {}, warnings);
  return report;
}

}  // namespace lanner
