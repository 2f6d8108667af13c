#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "lanner/geometry/box.h"
#include "lanner/geometry/oriented_box.h"
#include "lanner/geometry/pose.h"

namespace lanner {

/// x0 y0 x1 y1 ... in continuous pixel coordinates; at least three vertices.
using Polygon = std::vector<float>;
/// The parts of one object.
using Polygons = std::vector<Polygon>;

/// Run lengths in COCO's order: column by column, starting with background.
struct Rle {
  Size size;
  std::vector<uint32_t> runs;

  bool operator==(const Rle&) const = default;
};

/// An object's outline as its labeller gave it, or nothing for an object with only a box.
using Mask = std::variant<std::monostate, Polygons, Rle>;

inline bool has_mask(const Mask& mask) { return !std::holds_alternative<std::monostate>(mask); }

/// What a model says of each object, and so what its labels must hold. geometry/shape.h has the rest.
enum class Task : uint8_t { boxes, masks, keypoints, oriented };

/// As --task takes them.
constexpr std::array<std::string_view, 4> task_names{"boxes", "masks", "keypoints", "oriented"};

constexpr bool has_masks(Task task) { return task == Task::masks; }

/// One object in an image: as it was labelled, as it falls on a canvas, or as a model detected it.
struct Instance {
  int class_index = 0;                  ///< into the classes of its dataset or model
  Box box;                              ///< a label's lies inside its image, and has positive area
  float area = 0;                       ///< a label's: of its mask where it has one, else of its box
  bool crowd = false;                   ///< a region to ignore, in training and in evaluation
  Mask mask;                            ///< on a canvas or from a model, always runs
  float score = 1;                      ///< a model's confidence
  int track_id = 0;                     ///< from 1, where it is followed through frames
  bool is_mask_made = false;            ///< a label's mask is model-labelled: made of its box, and not corrected since
  std::optional<OrientedBox> oriented;  ///< canonical; `box` is then its bounds within the image
  std::shared_ptr<const Pose> pose;     ///< null for a label none of whose points is there

  /// Null unless the mask is runs.
  const Rle* rle() const { return std::get_if<Rle>(&mask); }
};

/// The least score that counts where a model stores no threshold of its own.
constexpr double usual_threshold = 0.5;

}  // namespace lanner
