#include "lanner/recipe/preparation.h"

#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/base/units.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/dataset/training_data.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/hardware.h"
#include "lanner/outlining/outlining.h"
#include "lanner/recipe/defaults.h"
#include "lanner/recipe/drafting.h"
#include "lanner/recipe/earlier_run.h"
#include "lanner/runs/run_folder.h"

namespace lanner {
namespace {

/// A run of a finer shape whose labels are now boxes is to hear that they have changed, and which model can take its
/// weights.
void require_the_runs_shape(const std::string& model, const Dataset& dataset, const RunFiles& files) {
  const ModelSpec* spec = find_spec(model);
  if (spec == nullptr || task_has(task_of(dataset), shape_of(spec->task))) return;
  try {
    DatasetRecord::read(files.dataset()).require_same(DatasetRecord::of(dataset, spec->task), files.folder);
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (diagnostics[0].code == "dataset-changed")
      diagnostics[0].help +=
          " --model " +
          nearest_name(model, model_names([](const ModelSpec& other) { return other.task == Task::boxes; }));
    throw Error(error.failure(), diagnostics);
  }
}

/// That of the model which is named, or else --task, or that of the starting weights, or what the labels hold.
Task task_to_learn(const TrainOptions& options, StartingPoint& start, const Dataset& dataset,
                   const Observer& observer) {
  const std::optional<Task>& asked = options.load.task;
  const Task held = task_of(dataset);
  if (!options.recipe.model && (asked || !start.description())) return asked.value_or(held);
  const ModelSpec& spec = model_called(options.recipe.model ? *options.recipe.model : start.description().value().name);
  if (asked && *asked != spec.task) {
    fail(
        Failure::usage, "not-supported",
        fmt::format("{} learns {}, and --task asks for {}", spec.name, shape_of(spec.task).plural,
                    shape_of(*asked).plural),
        fmt::format("give --model {} or {}, or leave --model out", encoder_spec(*asked).name, pupil_spec(*asked).name));
  }
  if (!asked && held > Task::masks && held != spec.task) {
    observer.diagnostic(
        {.code = "shapes-not-learned",
         .severity = Severity::warning,
         .message = fmt::format("the labels have {}, which {} does not learn", shape_of(held).plural, spec.name),
         .help = fmt::format("to learn them, give --model {}; to silence this, give --task {}", encoder_spec(held).name,
                             task_names.at(static_cast<size_t>(spec.task)))});
  }
  return spec.task;
}

}  // namespace

Preparation::Preparation(const TrainOptions& options, const Observer& observer, Outlines outlines,
                         const std::function<void()>& on_checked)
    : dataset_(split_data(options, observer)) {
  for (Split& split : dataset_.splits) {
    if (split.name == "val") read_as_predict_does(split, options.resources);
  }
  on_checked();
  if (const RunFiles files{options.out}; !options.out.empty() && has_recipe(files) && has_record(files))
    require_the_runs_shape(text_of(saved_recipe(files)["--model"]), dataset_, files);
  StartingPoint& start = start_.emplace(options, observer);
  const Task task = task_to_learn(options, start, dataset_, observer);
  const bool lacks_outlines = task == Task::masks && needs_outlines(dataset_);
  if (!options.load.task && !lacks_outlines)
    require_labels_for(task, dataset_, model_names([](const ModelSpec& other) { return other.task == Task::boxes; }));
  // Finer shapes still serve a model of boxes, since they tell the box of an object that is turned or cut.
  if (task != Task::boxes) keep_task(dataset_, task);
  record = DatasetRecord::of(dataset_, task);
  const int64_t guessed = lacks_outlines ? outline_boxes(options, outlines, observer) : 0;
  if (start.tile() > 0) tiled_ = cut_into_tiles(dataset_, start.tile(), observer);
  const Dataset& trained = tiled_ ? tiled_->dataset : dataset_;
  // A run that goes on has its model and size already.
  const bool is_timed = options.recipe.fps > 0.0 && (options.out.empty() || !has_recipe({options.out}));
  job = job_for(
      options, start, trained, observer,
      is_timed ? choose_for_rate(options, start, trained, *dataset_.find_split("val"), observer) : RateChoice());
  if (!options.load.unlabelled_paths.empty()) require_room_for_a_teacher(job);
  if (tiled_) job.tiles = &tiled_->validation;
  if (guessed > 0) {
    job.recipe.reasons.push_back(fmt::format("SAM 2.1 first outlines the boxes of {}, which the times here leave out",
                                             count_of(guessed, "picture")));
  }
  record.sources.push_back(fs::absolute(options.data));
  for (const fs::path& data : options.more_data) record.sources.push_back(fs::absolute(data));
}

int64_t Preparation::outline_boxes(const TrainOptions& options, Outlines outlines, const Observer& observer) {
  std::vector<Split*> used;
  for (Split& split : dataset_.splits) {
    if (split.name != "test") used.push_back(&split);
  }
  Outlining outlining(used, dataset_.pixel_range);
  const int64_t waiting = outlining.waiting();
  if (outlines == Outlines::guessed) {
    outlining.guess();
    return waiting;
  }
  if (options.resources.team->broadcast(waiting) > 0) {
    // Outlining may take long, so a run that would be refused for its options or its data is refused now.
    if (const RunFiles files{options.out}; has_recipe(files) && has_record(files))
      DatasetRecord::read(files.dataset()).require_same(record, files.folder);
    job_for(options, start_.value(), dataset_,
            {.progress = observer.progress, .stop_requested = observer.stop_requested});
  }
  const Stopwatch watch;
  outlining.finish(options.resources, observer);
  outlining_seconds = watch.seconds();
  if (const auto note = made_masks_note(outlining.objects())) observer.diagnostic(*note);
  return 0;
}

void Preparation::add_starting_weights(const Observer& observer) {
  // The leader goes first, so that weights are downloaded once, and `auto` comes to the same on every rank.
  StartingPoint& start = start_.value();
  Team& team = *job.resources.team;
  if (team.leads()) start.add_to(job, observer);
  job.recipe.optimizer = team.broadcast(job.recipe.optimizer);
  if (const std::string leaders = team.gather(job.recipe.weights)[0];
      start.name() == "auto" && job.recipe.spec->find_weights(leaders) != nullptr)
    job.recipe.weights = leaders;
  job.recipe.teacher = team.gather(job.recipe.teacher)[0];
  if (!team.leads()) start.add_to(job, observer);
}

}  // namespace lanner
