#pragma once

#include <map>
#include <span>
#include <vector>

#include "lanner/dataset/checks/mirror_guesses.h"

namespace lanner {

/// What labelled figures say of some pairings. Each figure is mirrored, has its points exchanged, and is compared with
/// the others that are then most like it.
class MirrorEvidence {
 public:
  struct Margin {
    double share;       ///< of the figures
    double deviations;  ///< of a coin's tosses
  };
  static constexpr Margin clearly{0.7, 3};
  static constexpr Margin narrowly{0.58, 1.5};

  /// At least three figures, which outlive this, with `is_reflected` set.
  MirrorEvidence(std::span<const Figure> figures, std::span<const Pairing> pairings);

  /// Whether mirrored figures are about as like the others as unmirrored ones are, in every point and in their heading.
  bool fits(const Pairing& pairing) const;
  /// Whether `one` gives the likelier shape to most figures, whichever way they face, and not by chance.
  bool beats(const Pairing& one, const Pairing& other, Margin margin = clearly) const;
  /// Whether it stretches or tears a limb, or pairs points that are far from equally distant from an unpaired one. This
  /// needs no figure that faces the other way.
  bool deforms(const Pairing& pairing) const;

 private:
  /// A point's misfit is from 0 to 1.
  struct Misfits {
    std::vector<float> of_figures;
    std::vector<float> of_points;
    float with_heading = 0;  ///< the median of the figures', where a turn counts too
  };

  Misfits misfits_of(std::span<const Figure> changed) const;

  std::span<const Figure> figures_;
  Misfits unmirrored_;
  std::map<Pairing, Misfits> mirrored_;
};

}  // namespace lanner
