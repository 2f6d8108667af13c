#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/load_options.h"
#include "lanner/inference/plan.h"
#include "lanner/machine/process.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// A stretch of training as users give it.
struct Span {
  enum class Unit : uint8_t { steps, epochs, seconds };

  double amount = 0;
  Unit unit = Unit::steps;
};

/// The choices that make a recipe. What is left out takes its default, or on resuming, the run's own value.
struct RecipeOptions {
  std::optional<std::string> model;
  std::optional<std::string> weights;  ///< published ones such as "coco", "none", a weights file or a run folder
  std::optional<SizeRule> size;
  std::optional<OptimizerKind> optimizer;
  std::optional<int> batch;
  std::optional<double> lr;
  std::optional<uint64_t> seed;
  std::optional<Span> length;
  std::optional<std::vector<Span>> lr_steps;
  std::optional<Augmentations> augmentations;
  std::optional<bool> average;
  std::optional<int> norm_group;
  std::optional<int> views;
  std::optional<int> head_width;
  std::optional<int> trained_blocks;
  std::optional<Batching> batching;
  std::optional<int> tile;  ///< 0 for whole images
  std::optional<Crops> crops;
  std::optional<bool> crossing;
  std::optional<bool> refiner;
  std::optional<bool> edges;
  std::optional<std::string> teacher;  ///< published weights, "none", a weights file or a run folder
  std::optional<double> fps;           ///< 0 for any rate
};

struct TrainOptions {
  fs::path data;
  fs::path out;  ///< the run folder; `plan` needs none
  LoadOptions load;
  RecipeOptions recipe;
  Resources resources;
  std::optional<Span> eval_every;  ///< an amount of 0 never evaluates
  Span checkpoint_every{300, Span::Unit::seconds};
  Span patience;
  bool strict = false;
  bool extend = false;              ///< the length may be more than the run's own
  double spent_seconds = 0;         ///< since the user's command, to count against a time limit
  Deaths deaths;                    ///< of earlier processes, where a supervisor restarts the call
  std::vector<fs::path> more_data;  ///< further datasets, which join `data` by the names of their classes
};

}  // namespace lanner
