#pragma once

#include <cstdint>

namespace lanner {

/// The rules by which files become images, objects and a range of values. A run's record names its edition, and its
/// data is read by that one for good. A change that would give a run other data belongs in a new edition.
enum class Edition : uint8_t {
  first = 1,
  /// Leaves out leaks, duplicate objects and unlabelled pictures, knows drafts, takes a robust range, and follows the
  /// sources of CVAT and Label Studio.
  second = 2,
  /// Reads keypoints and oriented boxes, of which the others take the upright bounds or the outline.
  /// Outlines boxes for a mask model.
  third = 3,
  latest = third
};

}  // namespace lanner
