#pragma once

#include <map>
#include <span>
#include <vector>

#include "lanner/dataset/checks/mirror_guesses.h"

namespace lanner {

/// What labelled postures say of some pairings. Each posture is mirrored, has its points exchanged, and is compared
/// with the others that are then most like it.
class MirrorEvidence {
 public:
  struct Margin {
    double share;       ///< of the postures
    double deviations;  ///< of a coin's tosses
  };
  static constexpr Margin clearly{0.7, 3};
  static constexpr Margin narrowly{0.58, 1.5};

  /// At least three postures, which outlive this, with `is_reflected` set.
  MirrorEvidence(std::span<const Posture> postures, std::span<const Pairing> pairings);

  /// Whether mirrored postures are about as like the others as unmirrored ones are, in every point and in their
  /// heading.
  bool fits(const Pairing& pairing) const;
  /// Whether `one` gives the likelier shape to most postures, whichever way they face, and not by chance.
  bool beats(const Pairing& one, const Pairing& other, Margin margin = clearly) const;
  /// Whether it stretches or tears a limb, or pairs points that are far from equally distant from an unpaired one. This
  /// needs no posture that faces the other way.
  bool deforms(const Pairing& pairing) const;

 private:
  /// A point's misfit is from 0 to 1.
  struct Misfits {
    std::vector<float> of_postures;
    std::vector<float> of_points;
    float with_heading = 0;  ///< the median of the postures', where a turn counts too
  };

  Misfits misfits_of(std::span<const Posture> changed) const;

  std::span<const Posture> postures_;
  Misfits unmirrored_;
  std::map<Pairing, Misfits> mirrored_;
};

}  // namespace lanner
