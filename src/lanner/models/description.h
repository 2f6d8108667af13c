#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lanner/archive/tensor_file.h"
#include "lanner/base/score_curve.h"
#include "lanner/dataset/dataset.h"
#include "lanner/geometry/canvas.h"
#include "lanner/geometry/row_rule.h"

namespace lanner {

/// How anchors' sides are rounded, and where they lie.
enum class AnchorRule : uint8_t {
  rounded,    ///< half sides are whole; the stride is the canvas over the grid, rounded down
  exact,      ///< nothing is rounded
  quantised,  ///< sides are multiples of 8, around the middle of their cell
};

/// What a model's weights were trained to expect. The defaults are torchvision's.
struct Conventions {
  bool bgr = false;
  /// The network reads (pixel / 255 - mean) / deviation. Both are in its own order of channels.
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> deviation{0.229F, 0.224F, 0.225F};
  bool stride_in_1x1 = false;  ///< a bottleneck halves in its first convolution, not in its 3x3
  double norm_epsilon = 1e-5;  ///< of the frozen BatchNorms
  AnchorRule anchors = AnchorRule::rounded;
  bool aligned_rois = false;  ///< see roi_align
  /// Boxes were coded with their last pixel as the far corner, and so a side of x2 - x1 + 1. With that corner moved
  /// out by one, all of the coding is as usual, and only RoIAlign needs it moved back.
  bool inclusive_boxes = false;
  /// A mask drawn over the whole image is cut at its box, as an exported file's must be.
  bool masks_in_boxes = false;

  bool operator==(const Conventions&) const = default;
};

/// The backbone's norm.
enum class Norm : uint8_t {
  frozen,  ///< a pretrained BatchNorm as a fixed affine map
  group,   ///< a trainable GroupNorm, for training from scratch
  batch,   ///< a trainable BatchNorm: the only one that mixes images
};

constexpr std::array head_widths{32, 64, 96, 128, 192, 256};

/// All that is needed, beside the tensors, to run a model. A weights file stores all but `norm_group`,
/// `trained_blocks`, the two flags, and the task, which follows from the name.
struct ModelDescription {
  std::string name;
  std::vector<Class> classes;
  Norm norm = Norm::frozen;
  SizeRule size;
  PixelRange pixel_range;
  int norm_group = 0;  ///< in training, the images that share a BatchNorm's statistics; 0 for a model without one
  Conventions conventions;
  bool is_foreign = false;                ///< from another trainer's file
  bool classes_are_guessed = false;       ///< that file gives only their number
  std::optional<double> score_threshold;  ///< the least score worth reporting, as its validation suggests
  Task task = Task::boxes;
  int head_width = 0;                    ///< the channels of a head that trains on crops; 0 for other models
  int trained_blocks = 0;                ///< in training, how many of that encoder's last blocks learn after all
  std::vector<double> class_thresholds;  ///< one for each class, beside `score_threshold`; or none
  int tile = 0;                          ///< the side of the tiles that it was trained on; 0 for whole images
  /// For each class, what makes a probability of the network's score; or none. The thresholds are of the result.
  std::vector<ScoreCurve> calibration;
  ClassPairs stacked_classes;   ///< that its training labels put on one box
  int64_t detection_limit = 0;  ///< that suits its data's fullest image; 0 where the model's usual one does
  /// Its objects may share a box and have different masks, as crossing sticks do, and it tells them apart itself.
  bool crossing = false;
  bool in_8_bits = false;  ///< its FrozenEncoder predicts so where it can, and its figures are of that form
  bool refines = true;     ///< otherwise a model that can do without its second look at each box has none
  bool edges = false;      ///< that second look also searches along each side of the box for the object's edge
};

/// The most that a class has.
int64_t most_keypoints(const std::vector<Class>& classes);

/// With `row_per_class`, it leaves all that the model's own suppression has kept.
RowRule row_rule(const ModelDescription& description, bool row_per_class = false);

/// The description and a format version: the oldest that can hold it, so that an earlier Lanner reads what it can.
Metadata metadata_of(const ModelDescription& description);
/// Refuses what Lanner did not write, or what a later Lanner wrote.
ModelDescription description_from(const Metadata& metadata, const fs::path& file);

/// The least score worth reporting for each class: its own, or else the model's, or else 0.5.
std::vector<double> thresholds_by_class(const ModelDescription& description);

inline std::vector<std::string> class_names(const std::vector<Class>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const Class& one : classes) names.push_back(one.name);
  return names;
}

}  // namespace lanner
