#include "lanner/recipe/preparation.h"

#include <fmt/format.h>

#include "lanner/dataset/training_data.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/hardware.h"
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

Preparation::Preparation(const TrainOptions& options, const Observer& observer, const std::function<void()>& on_checked)
    : dataset_(split_data(options, observer)) {
  for (Split& split : dataset_.splits) {
    if (split.name == "val") read_as_predict_does(split, options.resources);
  }
  on_checked();
  if (const RunFiles files{options.out}; !options.out.empty() && has_recipe(files) && has_record(files))
    require_the_runs_shape(text_of(saved_recipe(files)["--model"]), dataset_, files);
  StartingPoint& start = start_.emplace(options, observer);
  const Task task = task_to_learn(options, start, dataset_, observer);
  if (!options.load.task)
    require_labels_for(task, dataset_, model_names([](const ModelSpec& other) { return other.task == Task::boxes; }));
  // Finer shapes still serve a model of boxes, since they tell the box of an object that is turned or cut.
  if (task != Task::boxes) keep_task(dataset_, task);
  if (start.tile() > 0) tiled_ = cut_into_tiles(dataset_, start.tile(), observer);
  const Dataset& trained = tiled_ ? tiled_->dataset : dataset_;
  // A run that goes on has its model and size already.
  const bool is_timed = options.recipe.fps > 0.0 && (options.out.empty() || !has_recipe({options.out}));
  job = job_for(
      options, start, trained, observer,
      is_timed ? choose_for_rate(options, start, trained, *dataset_.find_split("val"), observer) : RateChoice());
  if (!options.load.unlabelled_paths.empty()) require_room_for_a_teacher(job);
  if (tiled_) job.tiles = &tiled_->validation;
  record = DatasetRecord::of(dataset_, job.recipe.spec->task);
  record.sources.push_back(fs::absolute(options.data));
  for (const fs::path& data : options.more_data) record.sources.push_back(fs::absolute(data));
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
