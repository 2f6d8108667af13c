#include "lanner/api/evaluate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lanner/api/dataset_record.h"
#include "lanner/api/evaluate_results.h"
#include "lanner/api/evaluation_page.h"
#include "lanner/api/open_model.h"
#include "lanner/api/preparation.h"
#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/summary.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/trained_model.h"
#include "lanner/metrics/coco_files.h"
#include "lanner/metrics/summary.h"
#include "lanner/report/parts.h"

namespace lanner {
namespace {

Split choose_split(const Dataset& dataset, const std::string& wanted, const RunFiles& run, const Observer& observer) {
  const std::string name = wanted.empty() ? "val" : wanted;
  const Split* own = dataset.find_split(name);
  if (name == "val" && lanner_wrote(run.dataset())) {
    // On the run's own data, a val split that it did not have would hold images that it trained on.
    const DatasetRecord record = DatasetRecord::read(run.dataset());
    Dataset as_trained = own != nullptr && record.is_of(dataset) ? dataset : Dataset();
    if (record.restore_split(as_trained, observer)) return *as_trained.find_split("val");
    if (Split saved = own == nullptr ? record.validation_in(dataset) : Split(); !saved.images.empty()) return saved;
  }
  if (own != nullptr) return *own;
  if (wanted.empty()) {
    observer.diagnostic(
        {.code = "evaluating-other-split",
         .severity = Severity::note,
         .message = fmt::format("the data has no val split, so {} is evaluated", dataset.splits.back().name)});
    return dataset.splits.back();
  }
  std::vector<std::string> names;
  for (const Split& split : dataset.splits) names.push_back(split.name);
  fail(Failure::refused, "no-such-split", fmt::format("the data has no split called {}", wanted),
       fmt::format("give --split with one of {}", fmt::join(names, ", ")), {.file = dataset.root});
}

/// A file that does not name its classes is taken to have the data's, if they are as many and no name fits.
std::vector<Class> classes_against(const ModelDescription& model, const Dataset& dataset, const Observer& observer) {
  const bool some_name_fits =
      std::ranges::find_first_of(model.classes, dataset.classes, {}, &Class::name, &Class::name) != model.classes.end();
  if (!model.classes_are_guessed || some_name_fits || model.classes.size() != dataset.classes.size())
    return model.classes;
  observer.diagnostic({.code = "classes-assumed",
                       .severity = Severity::warning,
                       .message = fmt::format("the weights do not name their classes, so they are taken to be {}",
                                              fmt::join(class_names(dataset.classes), ", ")),
                       .help = "if they were trained in another order, give it with --classes"});
  return dataset.classes;
}

void compare_classes(const std::vector<std::string>& known, const Dataset& dataset, const Observer& observer) {
  std::vector<std::string> unknown = class_names(dataset.classes);
  const std::set<std::string_view> names(known.begin(), known.end());
  std::erase_if(unknown, [&](const std::string& name) { return names.contains(name); });
  if (unknown.empty()) return;
  const bool none_shared = unknown.size() == dataset.classes.size();
  const Diagnostic diagnostic{
      .code = "classes-differ",
      .severity = none_shared ? Severity::error : Severity::warning,
      .count = std::ssize(unknown),
      .message = fmt::format("the model does not know {}; its classes are {}", fmt::join(unknown, ", "),
                             fmt::join(known, ", ")),
      .help = "if they are the same things under other names, add --class-map THEIRS=THE_MODELS"};
  if (none_shared) throw Error(Failure::refused, {diagnostic});
  observer.diagnostic(diagnostic);
}

}  // namespace

ResultsReport evaluate(const EvaluateOptions& options, const Observer& listener) {
  report::require_page_name(options.report);
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  const fs::path weights = weights_file_of(options.model, observer);
  const auto model = open_predictor(weights, options.choices, options.resources, observer);
  const Dataset dataset =
      load_dataset(options.data, within(options.load, options.resources), observer, options.more_data);
  const std::vector<Class> own_classes = classes_against(model->description(), dataset, observer);
  compare_classes(class_names(own_classes), dataset, observer);
  const Split split = choose_split(dataset, options.split, {weights.parent_path()}, observer);

  ResultsReport report{class_names(dataset.classes), std::ssize(split.images)};
  report.evaluation = evaluate_predictor(*model, own_classes, split, dataset.classes, observer);
  report.boxes = report.evaluation.boxes.value();
  std::ranges::for_each(metrics_warnings(report.evaluation.main()), observer.diagnostic);
  if (options.report.empty()) return report;

  report::Background background{.class_names = report.class_names, .size = to_string(model->description().size)};
  for (const SplitSummary& one : summarise(dataset).splits) {
    if (one.name == "train" && split.name != "train") background.training_objects = one.objects_by_class;
  }
  write_evaluation_page(
      options.report, fmt::format("{} on {} of {}", options.model.string(), split.name, options.data.string()), report,
      background,
      report::worst_pictures(report.evaluation.mistakes.value(), split, report.class_names, dataset.pixel_range),
      warnings);
  return report;
}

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

void write_evaluation_page(const fs::path& file, const std::string& title, const ResultsReport& results,
                           const report::Background& background, const std::vector<report::Picture>& worst,
                           const Diagnostics& warnings) {
  report::Page page(title);
  report::Figures figures = report::headline_figures(results.evaluation);
  figures.emplace_back("images", format_count(results.images));
  page.figures(figures);
  report::add_evaluation(page, results.evaluation, results.class_names, worst);
  report::add_findings(page, warnings);
  report::add_limits(page, results.evaluation, background);
  page.write(file);
}

}  // namespace lanner
