#pragma once

#include <span>
#include <vector>

#include "lanner/dataset/checks/postures.h"

namespace lanner {

/// As `Skeleton::mirror`.
using Pairing = std::vector<int>;

/// The pairings that the mean of some postures suggests. Each is its own inverse.
struct MirrorGuesses {
  /// One for each axis about which the mean is most nearly symmetric, as a face is.
  std::vector<Pairing> across_axes;
  /// Of the points that change places, or cannot be told apart, when a posture faces the other way, as the legs of an
  /// animal in profile do. Empty if all face one way.
  Pairing in_profile;

  std::vector<Pairing> all() const;
};

/// `postures` are superimposed, and at least one.
MirrorGuesses guess_mirrors(std::span<const Posture> postures);

}  // namespace lanner
