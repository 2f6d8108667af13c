#include "lanner/recipe/preparation.h"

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
