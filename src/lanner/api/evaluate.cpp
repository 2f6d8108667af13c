#include "lanner/api/evaluate.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lanner/api/open_model.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/summary.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/metrics/coco_files.h"
#include "lanner/metrics/summary.h"
#include "lanner/predictions/prediction_output.h"
#include "lanner/recipe/judged_outlines.h"
#include "lanner/report/browser.h"
#include "lanner/report/evaluation_parts.h"
#include "lanner/report/parts.h"
#include "lanner/runs/judged_data.h"

namespace lanner {
namespace {

/// Its id in the user's COCO file, or else the one that `convert --to coco` gives it.
Json image_id_of(const Split& split, size_t index, bool keeps_ids) {
  const std::string& id = split.images[index].id;
  if (!keeps_ids || id.empty()) return index + 1;
  const auto number = parse_integer(id);
  return number && std::to_string(*number) == id ? Json(*number) : Json(id);
}

/// The evaluation's part of a run's report, alone. `images` are from report::browser_json, or null.
void write_evaluation_page(const fs::path& file, const std::string& title, const ResultsReport& results,
                           const report::Background& background, const Json& images, const Diagnostics& warnings) {
  report::Page page(title);
  page.subtitle(count_of(results.images, "image"));
  const Evaluation& evaluation = results.evaluation;
  report::add_verdict(page, evaluation,
                      evaluation.mistakes ? report::limits_of(evaluation, background) : std::vector<report::Limit>(),
                      warnings);
  report::add_evaluation(page, evaluation, results.class_names, images);
  report::add_findings(page, warnings);
  page.write(file);
}

}  // namespace

ResultsReport evaluate(const EvaluateOptions& options, const Observer& listener) {
  report::require_page_name(options.report);
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  const fs::path weights = weights_file_of(options.model, observer);
  const auto model = open_predictor(weights, options.choices, options.resources, observer);
  ModelDescription description = model->description();
  require_sound(description, {.tile = options.tile});
  std::optional<RowsFile> results;
  if (!options.results_file.empty()) results.emplace(options.results_file);
  JudgedData data =
      judged_data({options.model, options.data, options.split, options.load, options.resources, options.more_data},
                  {weights.parent_path()}, observer);
  fit_to_task(data, description.task);
  if (has_masks(description.task)) outline_judged_boxes(data, options.resources, observer);
  const Dataset& dataset = data.dataset;
  const Split& split = data.split;
  description.classes = classes_against(description, dataset, observer);
  const Thresholds thresholds = thresholds_against(description, dataset.classes, options.thresholds);

  const auto save = [&](const Evaluator& evaluator, size_t image, const std::vector<Instance>& found) {
    const std::string file = with_original_paths(split.images[image].file.path);
    for (const Instance& one : found) {
      const auto index = evaluator.in_data(one.class_index);
      if (!results || !index) continue;
      Json row = prediction_json({{"file", file}}, one, dataset.classes[*index]);
      row.update({{"image_id", image_id_of(split, image, dataset.more_roots.empty())},
                  {"category_id", dataset.classes[*index].id}});
      results->add(row);
    }
  };
  ResultsReport report{class_names(dataset.classes), std::ssize(split.images)};
  for (const LabelledImage& image : split.images) report.files.push_back(with_original_paths(image.file.path));
  report.evaluation = evaluate_split(TiledPredictor(*model, options.tile.value_or(description.tile)),
                                     description.classes, split, dataset.classes, observer,
                                     {.least_threshold = std::ranges::min(thresholds.by_class), .watch = save})
                          .evaluation(thresholds);
  if (results) results->commit();
  Mistakes& mistakes = report.evaluation.mistakes.value();
  const bool has_no_hit =
      std::ranges::none_of(mistakes.classes, [](const auto& own) { return own.best_threshold.has_value(); });
  if (has_no_hit && !description.score_threshold && !options.thresholds.common) mistakes.threshold.reset();
  std::ranges::for_each(metrics_warnings(report.evaluation.main()), observer.diagnostic);
  if (options.report.empty()) return report;

  report::Background background{.class_names = report.class_names, .size = to_string(model->description().size)};
  for (const SplitSummary& one : summarise(dataset).splits) {
    // Other data's training split need not be what the model was trained on.
    if (one.name == "train" && split.name != "train" && options.data.empty())
      background.training_objects = one.objects_by_class;
  }
  write_evaluation_page(options.report,
                        fmt::format("{} on {} of {}", options.model.string(), split.name,
                                    options.data.empty() ? "its data" : options.data.string()),
                        report, background,
                        report::browser_json(report.evaluation, {split, report.class_names, dataset.pixel_range}),
                        warnings);
  return report;
}

ResultsReport evaluate_results(const EvaluateResultsOptions& options, const Observer& listener) {
  report::require_page_name(options.report);
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  const bool of_boxes = options.task == Task::boxes;
  ShapeOverlaps overlaps(shape_of(options.task));
  const CocoPair pair = of_boxes ? read_coco_pair(options.truth, options.results)
                                 : read_coco_shapes(options.truth, options.results, options.task, overlaps);
  for (const Diagnostic& warning : pair.warnings) observer.diagnostic(warning);
  const auto classes = static_cast<int>(pair.class_names.size());
  ResultsReport report{pair.class_names, pair.images};
  report.evaluation.by_shape[&shape_of(options.task)] =
      of_boxes ? evaluate_boxes(pair.truth, pair.detections, classes)
               : overlaps.metrics(pair.detections, classes, pair.skeletons);
  for (const Diagnostic& warning : metrics_warnings(report.evaluation.main())) observer.diagnostic(warning);
  ModelDescription names;
  for (const std::string& name : pair.class_names) names.classes.push_back({name});
  std::optional<Thresholds> given;
  if (options.thresholds.common || !options.thresholds.by_class.empty())
    given = thresholds_against(names, names.classes, options.thresholds);
  if (of_boxes && (given || !options.report.empty()))
    report.evaluation.mistakes =
        find_mistakes(pair.truth, pair.detections, {},
                      {.class_count = classes, .image_count = static_cast<int>(pair.images), .given = given});
  // Thresholds that were chosen for these images are not those of anyone's rows.
  if (report.evaluation.mistakes && !given) report.evaluation.mistakes->count_error.reset();
  if (options.report.empty()) return report;
  write_evaluation_page(options.report, options.results.string() + " against " + options.truth.string(), report,
                        {pair.class_names}, {}, warnings);
  return report;
}

}  // namespace lanner
