#include "lanner/api/audit.h"

#include <fmt/format.h>

#include <set>

#include "lanner/base/units.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/training_data.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/inference/hardware.h"
#include "lanner/metrics/suspects.h"
#include "lanner/predictions/prediction_output.h"
#include "lanner/recipe/defaults.h"
#include "lanner/report/audit_page.h"
#include "lanner/report/browser.h"
#include "lanner/report/parts.h"
#include "lanner/train/cross_validation.h"
#include "lanner/train/time_limit.h"

namespace lanner {
namespace {

constexpr int fold_count = 3;

/// As one split to train on, with each image once.
Dataset pooled(Dataset dataset) {
  Split all{"train"};
  std::set<fs::path> seen;
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      if (seen.insert(image.file.path).second) all.images.push_back(std::move(image));
    }
  }
  dataset.splits = {std::move(all)};
  return dataset;
}

std::vector<int> checked_folds(const Dataset& dataset, uint64_t seed) {
  const std::vector<LabelledImage>& images = dataset.splits[0].images;
  std::vector<int> folds = folds_of(images, fold_count, seed);
  std::set<int> with_objects;
  for (size_t i = 0; i < images.size(); ++i) {
    if (std::ranges::count(images[i].objects, false, &Instance::crowd) > 0) with_objects.insert(folds[i]);
  }
  if (with_objects.size() == fold_count) return folds;
  fail(Failure::refused, "too-few-to-audit",
       fmt::format("an audit divides the images in {}, and needs different labelled ones in each part", fold_count),
       "label more images, or look at these with `lanner check DATA --preview DIR`", {.file = dataset.root});
}

/// For writing the predictions and the page.
double closing_seconds(const Dataset& dataset) { return 0.5 + report::browser_seconds(dataset.splits[0]); }

TrainOptions judges_options(const AuditOptions& options, double seconds) {
  // One head is trained three times, so it is the smallest, and the features get less of the time than in a run.
  constexpr double share_for_sizing = 0.7;
  return {.data = options.data,
          .recipe = {.model = encoder_spec(Task::boxes).name,
                     .weights = options.weights,
                     .size = options.size,
                     .seed = options.seed,
                     .length = Span{share_for_sizing * seconds, Span::Unit::seconds},
                     .views = 4,
                     .head_width = 64,
                     .tile = 0},
          .resources = options.resources,
          .eval_every = Span()};
}

Job audit_job(const AuditOptions& options, const Dataset& dataset, const Observer& observer) {
  const TrainOptions training = judges_options(options, options.seconds);
  StartingPoint start(training, observer);
  Job job = job_for(training, start, dataset, observer);
  start.add_to(job, observer);
  job.recipe.length.seconds = std::max(options.seconds - closing_seconds(dataset), 1e-3);
  return job;
}

[[noreturn]] void refuse_the_time(const AuditOptions& options, const Job& job, const LeastTime& least) {
  constexpr double margin = 1.2;  // since the pace was taken from a few images and steps
  const auto seconds_for = [&](const Job& other) {
    return std::ceil(margin * std::max(options.seconds, least.seconds_for(other, job) + closing_seconds(*job.dataset)));
  };
  const double at_this_size = seconds_for(job);
  // More time may choose a larger size, which needs more time in turn.
  double seconds = 0;
  for (double needed = at_this_size; needed > seconds;) {
    seconds = needed > 300 ? 60 * std::ceil(needed / 60) : needed;
    TrainOptions longer = judges_options(options, seconds);
    StartingPoint start(longer, {});
    needed = seconds_for(job_for(longer, start, *job.dataset, {}));
  }
  fail(Failure::machine, "time-too-short",
       fmt::format("{} is too little for this audit here: it needs the features of {}, and {} for each of {} models "
                   "to learn",
                   format_seconds(options.seconds), count_of(std::ssize(job.training().images), "image"),
                   count_of(least.steps, "step"), fold_count),
       fmt::format("give {} or more{}", time_option(seconds),
                   seconds > 1.25 * at_this_size ? fmt::format("; or {} with --size {}", time_option(at_this_size),
                                                               to_string(job.recipe.model.size))
                                                 : ""));
}

Metrics metrics_of(const Dataset& dataset, const HeldOut& held_out) {
  std::vector<CompactObject> detections;
  for (int image = 0; const std::vector<Instance>& found : held_out.found) {
    for (const Instance& one : found) detections.push_back({image, one.class_index, one.box, one.score});
    ++image;
  }
  return evaluate_boxes(truth_of(dataset.splits[0]), detections, static_cast<int>(dataset.classes.size()));
}

void require_able_judges(const Metrics& metrics, int64_t steps, const AuditOptions& options) {
  constexpr double least_ap50 = 0.25;
  // Each class counts by its labels, so that many rare ones do not rule out an audit of the others.
  double ap50 = 0;
  for (const ClassMetrics& own : metrics.classes)
    ap50 += own.ap50.value_or(0) * static_cast<double>(own.objects) / static_cast<double>(metrics.objects);
  if (ap50 >= least_ap50) return;
  fail(Failure::refused, "weak-audit",
       fmt::format("after {}, the audit's models have an AP50 of {} over all labels, and under {} they cannot tell "
                   "wrong labels from right ones",
                   count_of(steps, "step"), format_metric(ap50), least_ap50),
       fmt::format("give {}, or for small objects a larger --size. If that does not help, label more images, or look "
                   "at these with `lanner check DATA --preview DIR`",
                   time_option(3 * options.seconds)),
       {.file = options.data});
}

}  // namespace

AuditReport audit(const AuditOptions& options, const Observer& listener) {
  const Stopwatch clock;
  Diagnostics warnings;
  const Observer observer = recording(listener, warnings);
  AuditReport report{.audit_file = options.out / "audit.json",
                     .page = options.out / "audit.html",
                     .predictions_file = options.out / "predictions.json"};
  require_outside(options.out, options.data);
  for (const fs::path& data : options.more_data) require_outside(options.out, data);
  for (const fs::path& file : {report.audit_file, report.page, report.predictions_file}) require_replaceable(file);
  const Dataset dataset =
      pooled(load_dataset(options.data, within(options.load, options.resources), observer, options.more_data));
  const std::vector<LabelledImage>& images = dataset.splits[0].images;
  const std::vector<int> folds = checked_folds(dataset, options.seed);
  const Job job = audit_job(options, dataset, observer);
  RowsFile predictions(report.predictions_file);  // so that a folder that cannot be written is refused now
  observer.log(fmt::format("judging {} in {} folds, at size {}", count_of(std::ssize(images), "image"), fold_count,
                           to_string(job.recipe.model.size)));
  const HeldOut held_out = cross_validate(job, folds, clock, observer,
                                          [&](const LeastTime& least) { refuse_the_time(options, job, least); });
  const Metrics metrics = metrics_of(dataset, held_out);
  require_able_judges(metrics, held_out.fewest_steps, options);

  const std::vector<Suspect> suspects =
      find_suspects(images, held_out.found, static_cast<int>(dataset.classes.size()), held_out.rivals);
  report.images = std::ssize(images);
  report.ap50 = metrics.ap50();
  for (size_t i = 0; i < images.size(); ++i) {
    report.objects += std::ranges::count(images[i].objects, false, &Instance::crowd);
    const Json source{{"file", with_original_paths(images[i].file.path)}};
    for (const Instance& one : held_out.found[i])
      predictions.add(prediction_json(source, one, dataset.classes[one.class_index]));
  }
  for (const Suspect& one : suspects) {
    ++report.suspects.at(static_cast<size_t>(one.kind));
    report.probable += one.score >= 0.5 ? 1 : 0;
  }
  const Json document = audit_json(dataset, suspects);
  write_output(report.audit_file, json_text(document) + "\n");
  predictions.commit();
  report::Page page("Audit of " + with_original_paths(dataset.root));
  page.figures({{"suspects", format_count(std::ssize(suspects))},
                {"of them probable", format_count(report.probable)},
                {"labels", format_count(report.objects)},
                {"AP50 of the judging models", format_metric(report.ap50)}});
  report::add_suspects(page, dataset, suspects, document);
  report::add_findings(page, warnings);
  page.write(report.page);
  report.seconds = clock.seconds();
  return report;
}

}  // namespace lanner
