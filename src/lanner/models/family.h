#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lanner/archive/download.h"
#include "lanner/imaging/augment.h"
#include "lanner/models/description.h"

namespace lanner {

// All that the rest of Lanner knows of a model, beside its Detector. Each folder in families/ fills in one Family.

class Detector;
class WeightsSource;
struct Family;

enum class OptimizerKind : uint8_t { sgd, adamw, muon };

struct SgdOptions {
  double rate = 0.02;  ///< the default, at batch 16
  double momentum = 0.9;
  double weight_decay = 1e-4;
  bool nesterov = false;
};

struct AdamwOptions {
  double rate = 0;             ///< the default, at batch 16, from pretrained weights
  double scratch_rate = 1e-3;  ///< the same from scratch
  double weight_decay = 0.05;
  double muon_weight_decay = 0.05;  ///< Muon shares the rates, since its updates are scaled to the size of AdamW's
};

/// The tensors whose names begin with `prefix`, which learn at a multiple of the run's rate.
struct ParameterGroup {
  std::string prefix;
  double rate_scale = 1;
  bool suits_muon = true;  ///< otherwise AdamW updates its matrices under Muon too
  double adamw_weight_scale =
      1;  ///< a further multiple for the weights that AdamW updates, but not for biases and norms
};

struct OptimizerOptions {
  SgdOptions sgd;
  AdamwOptions adamw;
  std::vector<ParameterGroup> groups;  ///< a tensor is in the first that fits it, if any
  double max_gradient_norm = 10;
  double statistics_momentum = 0.1;  ///< a step's least share in a BatchNorm's running statistics
};

/// What a recipe has where the user says nothing.
struct RecipeDefaults {
  int batch = 8;
  int largest_batch = 0;  ///< if above `batch`, a long run's batch grows towards this
  double epochs = 24;
  int64_t fewest_steps = 500;
  Augmentations augmentations{.flip = true, .scale = true, .color = true};
  bool average = false;  ///< whether the result is a running average of the weights
  bool edges = false;    ///< see ModelDescription
  int norm_group = 0;    ///< see ModelDescription
  Norm scratch_norm = Norm::group;
  Norm pretrained_norm = Norm::frozen;             ///< on a backbone from a file
  bool masks_in_boxes = false;                     ///< see Conventions
  OptimizerKind optimizer = OptimizerKind::adamw;  ///< from scratch, and from Lanner's own weights
  int64_t fewest_steps_between_evaluations = 100;
  OptimizerKind foreign_optimizer = OptimizerKind::sgd;  ///< from another trainer's detector: the one that it used
};

/// One size of what is trained on a frozen encoder.
struct HeadSize {
  int width = 0;
  double token_flops = 0;  ///< what a step's time is worth for each token of a crop, at the rate of a matrix product
};

/// What a FrozenEncoder costs, from which a recipe follows the data and the time.
struct EncoderCosts {
  double token_flops = 0;  ///< in its fully connected layers
  double pair_flops = 0;   ///< in its attention, for each pair of tokens
  int64_t channels = 0;
  std::vector<HeadSize> heads;  ///< smallest first
};

/// A model that learns whole, on crops, and that a FrozenEncoder's features teach beside the labels.
struct PupilCosts {
  int64_t channels = 0;  ///< it learns the last so many of those features
  int head_width = 0;
  double pixel_flops = 0;  ///< what a step's time is worth for each pixel of a crop, at the rate of a matrix product
};

/// Starting weights that Lanner can download.
struct PublishedWeights {
  std::string_view name;    ///< as --weights takes it
  std::string_view title;   ///< the same in a sentence
  std::string_view origin;  ///< whose they are
  std::string_view licence;
  PublishedFile file;
  OptimizerKind optimizer = OptimizerKind::adamw;  ///< like the one that they were trained with
  bool backbone_only = false;
  double rate_scale = 1;  ///< of the default rate, where most of the model must learn from nothing
};

/// One model that Lanner can train.
struct ModelSpec {
  std::string name;
  std::string summary;
  Task task = Task::boxes;
  bool suits_a_cpu = false;               ///< by default, such a model also does not enlarge images that are all small
  SizeRule size;                          ///< the default sides, and how images are brought to any
  std::vector<PublishedWeights> weights;  ///< best first
  RecipeDefaults recipe;
  OptimizerOptions optimizer;
  /// The model's tensors are declared but not yet allocated.
  std::unique_ptr<Detector> (*build)(const ModelDescription&) = nullptr;
  const Family* family = nullptr;       ///< the catalogue sets it
  std::optional<EncoderCosts> encoder;  ///< where its Detector has a FrozenEncoder
  int64_t most_objects = 0;             ///< that it can learn from or find in one image; 0 for any number
  bool leads_on_a_gpu = false;          ///< it is the default there for its task, if its best weights can be had
  std::optional<PupilCosts> pupil;      ///< where it is one

  bool trains_on_crops() const { return encoder || pupil; }
  /// Null where there are none by that name.
  const PublishedWeights* find_weights(std::string_view wanted) const {
    const auto found = std::ranges::find(weights, wanted, &PublishedWeights::name);
    return found == weights.end() ? nullptr : &*found;
  }
};

/// A setting that Lanner assumes of another trainer's model, and that a file may show: as a tensor, or as an attribute
/// of a pickled module.
struct Assumption {
  std::string key;           ///< in the trainer's names
  std::string_view subject;  ///< such as "anchors"
  std::vector<double> values;
};

/// How another trainer names its tensors, and what else goes with them.
struct KeyScheme {
  std::string name;
  std::vector<std::string> markers;  ///< a file has all of these tensors; of several schemes, the one with most wins
  /// Each is tried in turn on a name, and replaces the first place where it fits. "^" fits the start.
  std::vector<std::pair<std::string, std::string>> renames;
  Conventions conventions;
  Sizing sizing = Sizing::shared;
  std::vector<Assumption> assumptions;
  /// Parts of the trainer's names for tensors that change no result. Any other that is not used is a misfit.
  std::vector<std::string> spares;
  /// Where set, the background's row comes last, and only in the layer with this in its name.
  std::string background_last_in;
  /// Where set, the file is a backbone alone, which has the tensors whose names begin with this.
  std::string backbone_prefix;

  /// Adds a rename for each of `count` numbers, which start from different places in the two names.
  void rename_numbered(const char* theirs, int their_first, const char* own, int own_first, int count);
  /// Lanner's name for one of the scheme's tensors.
  std::string own_name(const std::string& theirs) const;
};

/// Which model another trainer's file holds.
struct Recognition {
  std::string model;
  int64_t classes = 0;  ///< 0 or less if its class layers were cut off
  int64_t first_class_id = 0;
  std::optional<SizeRule> sides;                  ///< where the file shows them
  std::vector<std::string> class_names;           ///< in place of those that the file lists
  std::optional<std::string> background_last_in;  ///< in place of the scheme's
};

struct ExportNotes {
  std::string_view why_no_raw_form;  ///< follows the model's name; empty where every model is a OneStage
  std::string_view raw_options;      ///< of `train`, that give one of its models a raw form after all
};

struct Family {
  std::string_view title;
  std::vector<ModelSpec> models;  ///< smallest first
  std::vector<KeyScheme> key_schemes;
  /// Given another trainer's file under Lanner's names. Nothing for another family's.
  std::optional<Recognition> (*recognise)(const WeightsSource&) = nullptr;
  bool has_background_class = false;  ///< so a list of its classes may begin with that
  ExportNotes export_notes;
  bool starts_strictly = false;  ///< starting weights must fit as exactly as those that predict
};

}  // namespace lanner
