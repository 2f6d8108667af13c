#include "lanner/train/planner.h"

#include <fmt/ranges.h>

#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/inference/found_shapes.h"
#include "lanner/models/catalog.h"
#include "lanner/runtime/device.h"
#include "lanner/train/feature_cache.h"
#include "lanner/train/records.h"
#include "lanner/train/worst_case.h"

namespace lanner {
namespace {

int own_batch(const Job& job) {
  return rank_batch(job.recipe.batch, job.resources.team->size(), std::max(1, job.recipe.model.norm_group));
}

Plan fastest_plan_for(const Job& job, const Hardware& hardware) {
  const Recipe& recipe = job.recipe;
  std::vector<const ImageFile*> files = files_of(job.training());
  if (const Split* validation = job.validation()) std::ranges::copy(files_of(*validation), std::back_inserter(files));
  return fastest_plan(hardware, job.resources, files, recipe.model.size, own_batch(job),
                      std::max(1, recipe.model.norm_group), recipe.augmentations);
}

/// How long a split's detections take to be matched to its objects, from its fullest image with all its rows in use.
double matching_seconds(const Split& split, const ModelDescription& model, int64_t rows) {
  const auto objects_in = [](const LabelledImage& image) { return static_cast<double>(image.objects.size()); };
  const Split fullest{.images = {*std::ranges::max_element(split.images, {}, objects_in)}};
  const LabelledImage& image = fullest.images[0];
  if (image.objects.empty()) return 0;
  const Stopwatch watch;
  Evaluator evaluator(model, model.classes, fullest, model.classes);
  const Shape& shape = shape_of(evaluator.task());
  std::vector<Instance> found;
  for (int64_t row = 0; row < rows; ++row) {
    const Instance& label = image.objects[row % std::ssize(image.objects)];
    Instance& one = found.emplace_back(shape.as_truth != nullptr ? shape.as_truth(label, image.file.size) : Instance());
    one.class_index = label.class_index;
    one.box = label.box;
    one.score = 1 - static_cast<float>(row) / static_cast<float>(rows);
  }
  evaluator.add(0, std::move(found));
  evaluator.calibrate();
  evaluator.evaluation();
  double objects = 0;
  for (const LabelledImage& other : split.images) objects += objects_in(other);
  return watch.seconds() * objects / objects_in(image);
}

/// Gives the detections that the model has rows for in one image.
int64_t rehearse_evaluation(const Job& job, const Split& validation, PlannedLearner& fit) {
  const SizeRule size = job.recipe.model.size;
  const Learner& learner = *fit.learner;
  const int count = static_cast<int>(std::min<size_t>(fit.plan.micro_batch, validation.images.size()));
  const auto samples =
      worst_samples(validation, job.recipe, {}, learner.model(), fit.samples->feature_channels(learner.model()),
                    largest_canvas(validation.images, size), count);
  const Stopwatch watch;
  ImageBatch images = upload_images(samples, learner.parameters().device());
  images.detection_limit = judging_limit(job.recipe.model, validation);
  const Detections found = learner.model().detect(images, fit.plan.execution);
  download(found.counts);
  double image_seconds = watch.seconds() / count;
  // A model that has learned little fills all its rows.
  const int64_t rows = found.scores.size(1);
  for (const auto& of_rows : {found.masks.maps, found.keypoints}) {
    if (!of_rows) continue;
    const Stopwatch chunk;
    download(of_rows(0, rows_from(0, std::min(masks_at_once, rows))));
    image_seconds += chunk.seconds() * static_cast<double>(rows) / masks_at_once;
  }
  fit.forecast.evaluation_seconds = image_seconds * in_largest_canvases(validation.images, size) / fit.plan.ranks;
  return rows;
}

void rehearse_step(const Job& job, PlannedLearner& fit) {
  const Recipe& recipe = job.recipe;
  Learner& learner = *fit.learner;
  const Size canvas = fit.samples->largest_canvas();
  const auto samples = worst_samples(job.training(), recipe, recipe.augmentations, learner.model(),
                                     fit.samples->feature_channels(learner.model()), canvas, fit.plan.micro_batch);
  Stopwatch watch;
  // So short a step takes several times as long while its memory is new.
  for (int round = recipe.spec->pupil ? 3 : 1; round > 0 && watch.seconds() < 2; --round) {
    watch = Stopwatch();
    learner.begin_step();
    learner.accumulate(samples, fit.plan.execution);
    learner.end_step();
  }
  const double mean_canvas = fit.samples->mean_pixels() / static_cast<double>(pixel_count(canvas));
  fit.forecast.step_seconds = watch.seconds() / fit.plan.micro_batch * own_batch(job) * mean_canvas;
  learner.rehearse_update();
}

/// Runs the worst case under `fit.plan`, and fills in the forecast. False if it does not fit.
bool rehearse(const Job& job, PlannedLearner& fit) {
  const Recipe& recipe = job.recipe;
  fit.reserve_bytes = fit.plan.loader_bytes + records_size(job).memory_bytes +
                      fit.plan.micro_batch * encoded_bytes(largest_canvas(job.training().images, recipe.model.size),
                                                           fit.samples->feature_channels(fit.learner->model()));
  // ATen chooses a convolution's algorithm by its shape, and a smaller canvas can need a larger workspace.
  const bool is_reference = fit.plan.execution.kernels == Kernels::reference;
  const int64_t workspace_bytes = is_reference ? (fit.plan.micro_batch > 1 ? 80 : 40) * mebibyte : 0;
  auto step = fit.budget->rehearse(fit.reserve_bytes + workspace_bytes, [&] {
    rehearse_step(job, fit);
    fit.samples->rehearse(job, *fit.learner, fit.plan, fit.forecast);
  });
  if (!step) return false;
  Rehearsal evaluation = *step;
  if (const Split* validation = job.validation()) {
    const auto forward =
        fit.budget->rehearse(fit.reserve_bytes, [&] { fit.rows = rehearse_evaluation(job, *validation, fit); });
    if (!forward) return false;
    step = fit.budget->as_of_now(*step);
    fit.evaluator_bytes =
        evaluator_bytes(*validation, recipe.spec->task, fit.rows, fit.plan.ranks) * fit.forecast.evaluation_passes +
        found_shapes_bytes(recipe.model, files_of(*validation), fit.rows, fit.plan.micro_batch);
    evaluation = fit.budget->as_of_now(*forward, fit.evaluator_bytes);
  }
  fit.needed_bytes = std::max(step->needed_bytes, evaluation.needed_bytes);
  const auto room = [&](const Rehearsal& one) { return 1 + (fit.budget->bytes() - one.needed_bytes) / one.own_bytes; };
  fit.room = std::min(room(*step), room(evaluation));
  fit.forecast.budget_bytes = fit.budget->bytes();
  fit.forecast.planned_bytes = std::max(step->planned_bytes, evaluation.planned_bytes);
  return fit.needed_bytes <= fit.budget->bytes();
}

/// The next rung down. The last one is a loader that holds one sample at a time, so that what the smallest plan needs
/// does not depend on the budget.
std::optional<Plan> next_rung(const Job& job, Hardware hardware, Plan plan) {
  if (const auto smaller = smaller_plan(plan, job.resources.micro_batch > 0)) return smaller;
  hardware.host_bytes = 0;
  const int64_t least = fastest_plan_for(job, hardware).loader_bytes;
  return std::exchange(plan.loader_bytes, least) > least ? std::optional(plan) : std::nullopt;
}

/// The first plan from `plan` down that fits. With `from_one_image`, one image or norm group is measured first, and the
/// micro-batch is cut to what is then sure to fit, which spares rehearsals that would fill the budget and fail.
std::optional<PlannedLearner> descend(const Job& job, const Hardware& hardware, std::unique_ptr<SampleSource> samples,
                                      std::optional<Plan> plan, bool from_one_image,
                                      const std::function<void(const Learner&)>& load, const Observer& observer = {}) {
  PlannedLearner fit{.budget = std::make_unique<Budget>(hardware.device, hardware.device_bytes),
                     .samples = std::move(samples)};
  const auto on_the_device = [&](const std::function<void()>& work) {
    if (const auto warning = with_fallbacks(hardware.device, plan->execution, job.resources.fixes_precision(), work))
      observer.diagnostic(*warning);
  };
  const bool built = has_memory_for([&] {
    on_the_device([&] {
      fit.learner.reset();
      fit.learner = std::make_unique<Learner>(job.recipe, hardware.device, plan->execution.kernels);
      load(*fit.learner);
      fit.samples->load(hardware.device, plan->execution);
    });
  });
  const int least = std::min(plan->norm_group, job.recipe.batch);
  int64_t wanted = from_one_image ? std::exchange(plan->micro_batch, least) : 1;
  while (built && plan) {
    stop_if_asked(observer);
    bool fits = false;
    has_memory_for([&] {
      on_the_device([&] {
        fit.plan = *plan;
        fits = rehearse(job, fit);
      });
    });
    if (!fits) {
      wanted = 1;
      plan = next_rung(job, hardware, *plan);
    } else if (const int64_t most = std::min(std::exchange(wanted, 1), least * fit.room);
               even_micro_batch(own_batch(job), most, least) > plan->micro_batch) {
      plan->micro_batch = even_micro_batch(own_batch(job), most, least);
    } else {
      // The check of the data and a rehearsal that failed are part of the run's peak too.
      fit.forecast.planned_bytes = std::max(fit.forecast.planned_bytes, fit.budget->planned_for_peak_so_far());
      return fit;
    }
  }
  return std::nullopt;
}

/// The budget that the job's smallest plan needs, if that fits in the budget.
std::optional<int64_t> least_bytes(const Job& job, const Hardware& hardware) {
  Plan plan = fastest_plan_for(job, hardware);
  while (const auto smaller = next_rung(job, hardware, plan)) plan = *smaller;
  const auto fit = descend(job, hardware, sample_source(job), plan, false, [](const Learner&) {});
  if (!fit) return std::nullopt;
  return fit->needed_bytes;
}

/// The first of a few ever smaller sizes at which the job fits.
std::optional<SizeRule> size_that_fits(Job job, const Hardware& hardware, std::initializer_list<int> eighths) {
  const SizeRule full = job.recipe.model.size;
  for (const int share : eighths) {
    const auto scaled = [&](int side) { return share == 8 ? side : side * share / 8 / full.multiple * full.multiple; };
    job.recipe.model.size = full.with_sides({scaled(full.short_side), scaled(full.long_side)});
    if (share < 8 && job.recipe.model.size.short_side < 96) break;
    if (least_bytes(job, hardware)) return job.recipe.model.size;
  }
  return std::nullopt;
}

/// Every option that it names has been rehearsed.
[[noreturn]] void refuse(Job job, const Hardware& hardware) {
  const std::string wanted = fmt::format("{} at size {}", job.recipe.model.name, to_string(job.recipe.model.size));
  std::vector<std::string> options;
  Hardware whole_machine = hardware;
  whole_machine.device_bytes = hardware.free_bytes;
  std::optional<int64_t> needed;
  if (hardware.free_bytes > hardware.device_bytes) needed = least_bytes(job, whole_machine);
  if (needed) {
    constexpr int64_t unit = 8 * mebibyte;
    needed = (std::max(*needed + Budget::bytes_between_processes, hardware.device_bytes) / unit + 1) * unit;
    options.push_back(fmt::format("--memory {}MiB", *needed / mebibyte));
  }
  if (job.resources.micro_batch > 1) {
    job.resources.micro_batch = 1;
    if (least_bytes(job, hardware)) options.emplace_back("--micro-batch 1");
  }
  for (Job other = job; (other.recipe.model.norm_group /= 2) > 0;) {
    if (!least_bytes(other, hardware)) continue;
    options.push_back(fmt::format("--norm-group {}", other.recipe.model.norm_group));
    break;
  }
  if (Job alone = job;
      !std::exchange(alone.teacher_file, {}).empty() && job.recipe.spec->pupil && least_bytes(alone, hardware))
    options.emplace_back("--teacher none");
  if (const auto size = size_that_fits(job, hardware, {6, 4, 2})) options.push_back("--size " + to_string(*size));
  if (const ModelSpec& smallest = default_spec(true, job.recipe.spec->task); job.recipe.spec != &smallest) {
    const bool from_scratch = job.recipe.model.norm == job.recipe.spec->recipe.scratch_norm;
    job.recipe.spec = &smallest;
    job.recipe.views = 0;
    job.recipe.model.size = smallest.size;
    job.recipe.model.norm_group = smallest.recipe.norm_group;
    job.recipe.model.norm = from_scratch ? smallest.recipe.scratch_norm : smallest.recipe.pretrained_norm;
    if (const auto size = size_that_fits(job, hardware, {8, 4})) {
      options.push_back(fmt::format("--model {} --size {}", smallest.name, to_string(*size)));
    }
  }
  const std::string need = needed ? format_bytes(*needed)
                                  : "more than " + format_bytes(std::max(hardware.device_bytes, hardware.free_bytes));
  fail(Failure::machine, "not-enough-memory",
       fmt::format("{} needs {} on {} even under its smallest plan, but the budget is {} ({} is free)", wanted, need,
                   hardware.device.str(), format_bytes(hardware.device_bytes), format_bytes(hardware.free_bytes)),
       options.empty() ? "no smaller size or model fits either: free some memory, or use a larger machine"
                       : fmt::format("each of these fits: {}", fmt::join(options, "; ")));
}

}  // namespace

PlannedLearner fit_plan(const Job& job, const Hardware& hardware, const PlanStart& start,
                        const std::function<void(const Learner&)>& load, const Observer& observer) {
  require_storable(job);
  const Stopwatch watch;
  observer.progress({"planning", 0, "rehearsing the worst case"});
  Plan plan = fastest_plan_for(job, hardware);
  std::unique_ptr<SampleSource> samples = sample_source(job);
  if (plan.micro_batch < samples->least_micro_batch() && job.resources.micro_batch == 0)
    plan.micro_batch = even_micro_batch(own_batch(job), samples->least_micro_batch(), plan.norm_group);
  const auto& earlier = start.earlier;
  const bool keeps_plan =
      earlier && earlier->device == plan.device && earlier->ranks == plan.ranks && job.resources.micro_batch == 0;
  if (keeps_plan) {
    plan.micro_batch = earlier->micro_batch;
    plan.execution.recompute = earlier->execution.recompute;
  }
  for (int64_t i = 0; i < start.reductions; ++i) plan = smaller_plan(plan).value_or(plan);
  std::optional<PlannedLearner> fit =
      descend(job, hardware, std::move(samples), plan, !keeps_plan && job.resources.micro_batch == 0, load, observer);
  if (!fit) refuse(job, hardware);
  if (job.validation() != nullptr && job.recipe.length.seconds > 0)
    fit->forecast.evaluation_seconds += matching_seconds(*job.validation(), job.recipe.model, fit->rows);
  fit->forecast.evaluation_seconds *= fit->forecast.evaluation_passes;
  observer.progress({"planning", 1});
  fit->forecast.planning_seconds = watch.seconds();
  return std::move(*fit);
}

}  // namespace lanner
