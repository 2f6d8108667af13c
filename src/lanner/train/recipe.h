#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/tiling.h"
#include "lanner/imaging/augment.h"
#include "lanner/inference/plan.h"
#include "lanner/models/catalog.h"

namespace lanner {

/// A point in a run, by both of its clocks. Seconds add up over every process that has worked on the run.
struct Moment {
  int64_t step = 0;
  double seconds = 0;
};

/// A stretch of a run, in steps or in seconds. With neither, it never passes.
struct Interval {
  int64_t steps = 0;
  double seconds = 0;

  bool is_never() const { return steps == 0 && seconds == 0; }
  bool has_passed(Moment since, Moment now) const {
    return steps > 0 ? now.step - since.step >= steps : seconds > 0 && now.seconds - since.seconds >= seconds;
  }
  bool operator==(const Interval&) const = default;
};

/// How samples are gathered into batches.
enum class Batching : uint8_t {
  canvas,    ///< those that share a canvas, so that a batch runs in one pass
  shuffled,  ///< as they come
};

/// The shapes of the crops that a model trains on, if it trains on crops.
enum class Crops : uint8_t {
  fitted,  ///< see CropShapes
  square,
};

/// Everything that decides a run's result, beside its data.
struct Recipe {
  ModelDescription model;
  std::string weights;  ///< the name of published weights, "none", or a file's absolute path
  OptimizerKind optimizer = OptimizerKind::adamw;
  int batch = 1;
  double lr = 0;
  uint64_t seed = 0;
  Interval length;
  std::vector<Interval> lr_steps;  ///< where the rate falls tenfold; with none it follows a cosine
  Augmentations augmentations;
  bool average = false;  ///< the result is a running average of the weights
  const ModelSpec* spec = nullptr;
  int views = 0;                     ///< of each image that a FrozenEncoder sees; 0 for other models
  std::vector<std::string> reasons;  ///< for people: why the defaults that follow the data and the time are as they are
  std::optional<Batching> batching;  ///< nothing where it makes no difference, as with one canvas
  std::optional<Crops> crops;        ///< the same, as where no object is long
  std::string earlier_start;         ///< where `weights` are an earlier run's: the `weights` of that run
  /// The weights of the FrozenEncoder that teaches it, named as `weights` are; empty where the run needs no teacher.
  std::string teacher;
  double fps = 0;  ///< the frames a second that the model was chosen to predict; 0 for any
};

/// The rate that suits the recipe's model, norm, optimiser and batch.
double default_rate(const Recipe& recipe);

/// The share of the recipe's rate to use at `now`, in a schedule that began at `origin` and is `progress` (0..1) done.
double rate_factor(const Recipe& recipe, Moment origin, Moment now, double progress);

/// Whether mosaic and mixup have stopped, so that the run ends on images like those that the model will meet.
bool mosaic_has_ended(const Recipe& recipe, double progress);

/// The share of update number `update` in the weights' average, which spans about the last tenth of the updates.
double average_share(int64_t update);

/// When a run evaluates, saves and gives up. Unlike the recipe, this may change when it is resumed.
struct RunControls {
  std::optional<Interval> eval_every;  ///< by default, as often as costs a few percent of the time
  Interval checkpoint_every{.seconds = 300};
  Interval patience;
  bool strict = false;  ///< fail where a step would be skipped or the run rolled back
};

/// The validation images that a run has time for.
struct ValidationPart {
  Split images;
  Split tile_images;
  TiledSplit tiles;  ///< of those two, where the run has tiles
};

/// All that a run is given.
struct Job {
  Recipe recipe;
  fs::path weights_file;             ///< what `recipe.weights` names; empty to train from scratch
  const Dataset* dataset = nullptr;  ///< has `train`, and `val` unless the run never evaluates
  Resources resources;
  RunControls controls;
  const TiledSplit* tiles = nullptr;           ///< where the dataset is one of tiles: what its `val` was cut from
  std::shared_ptr<const ValidationPart> part;  ///< null where all of `val` is judged
  fs::path teacher_file;                       ///< what `recipe.teacher` names; empty for none
  /// The dataset's training images, and those that a teacher has labelled. Null where there are none of those.
  std::shared_ptr<const Split> with_drafts;

  const Split& training() const { return with_drafts ? *with_drafts : *dataset->find_split("train"); }
  /// Null if the run never evaluates.
  const Split* validation() const {
    if (controls.eval_every && controls.eval_every->is_never()) return nullptr;
    return !part ? dataset->find_split("val") : tiles != nullptr ? &part->tile_images : &part->images;
  }
  /// The images that its figures are of.
  const Split& judged() const {
    return tiles != nullptr ? *tiles->whole : part ? part->images : *dataset->find_split("val");
  }
};

/// What the rehearsal says of the run. Times are for people and for --time; no plan depends on them.
struct Forecast {
  int64_t budget_bytes = 0;
  int64_t planned_bytes = 0;
  double step_seconds = 0;
  double evaluation_seconds = 0;
  double planning_seconds = 0;
  double image_seconds = 0;        ///< to detect objects in one image on the largest canvas; only with a FrozenEncoder
  double encoding_seconds = 0;     ///< to compute all the features, if none is cached
  double first_views_seconds = 0;  ///< of that, for one view of each training image
  double validation_views_seconds = 0;  ///< and for the validation images
  double ending_seconds = 0;            ///< from the last step to the command's end
  int evaluation_passes = 1;            ///< over the validation images; `evaluation_seconds` has them all
  Moment start;                         ///< where the run stands once it is planned
};

}  // namespace lanner
