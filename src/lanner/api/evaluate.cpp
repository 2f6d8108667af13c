#include "lanner/api/evaluate.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lanner/api/dataset_record.h"
#include "lanner/api/preparation.h"
#include "lanner/dataset/load.h"
#include "lanner/metrics/summary.h"
#include "lanner/train/run_files.h"
#include "lanner/train/trained_model.h"

namespace lanner {
namespace {

Split choose_split(const Dataset& dataset, const std::string& wanted, const RunFiles& run, const Observer& observer) {
  const std::string name = wanted.empty() ? "val" : wanted;
  if (const Split* split = dataset.find_split(name)) return *split;
  if (name == "val" && fs::exists(run.dataset())) {
    if (Split saved = DatasetRecord::read(run.dataset()).validation_in(dataset); !saved.images.empty()) return saved;
  }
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

void compare_classes(const std::vector<std::string>& known, const Dataset& dataset, const Observer& observer) {
  std::vector<std::string> unknown = class_names(dataset.classes);
  std::erase_if(unknown, [&](const std::string& name) { return std::ranges::find(known, name) != known.end(); });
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

ResultsReport evaluate(const EvaluateOptions& options, const Observer& observer) {
  const fs::path weights = weights_file_of(options.model);
  const TrainedModel model(weights, options.resources, observer);
  const Dataset dataset = load_dataset(options.data, within(options.load, options.resources), observer);
  compare_classes(class_names(model.description().classes), dataset, observer);
  const Split split = choose_split(dataset, options.split, {weights.parent_path()}, observer);

  const std::vector<const ImageFile*> files = files_of(split);
  ResultsReport report{class_names(dataset.classes), std::ssize(files)};
  model.use(
      files, [](const ImageFile&, const Error& error) { throw Error(error.failure(), error.diagnostics()); },
      [&](const Inference& inference) {
        report.evaluation = evaluate_model(inference, split, dataset.classes, observer);
      });
  report.boxes = report.evaluation.boxes.value();
  std::ranges::for_each(metrics_warnings(report.evaluation.main()), observer.diagnostic);
  return report;
}

}  // namespace lanner
