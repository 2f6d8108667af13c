#pragma once

#include <complex>
#include <span>
#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// A labelled pose without its place and size: its points and then its box's centre, which gives two points a
/// handedness. Those that are there have a mean of 0 and a root mean square of 1; the others are 0.
struct Posture {
  std::vector<std::complex<float>> places;
  std::vector<uint8_t> visibility;
  bool is_reflected = false;  ///< it is more like the mirror image of the mean posture than like that
};

/// A sample that depends on the labels alone, and not on their order. It has one of any poses that nearly coincide, as
/// those of a video's frames do, and none with under two points. Every object has a pose of the same length.
std::vector<Posture> sample_postures(std::span<const Instance* const> objects);

/// Mirrored left to right, with no points exchanged.
Posture reflected(Posture posture);

/// A turn, a scale and a shift.
struct Overlay {
  std::complex<float> factor = 1;
  std::complex<float> shift;

  std::complex<float> operator()(std::complex<float> place) const {
    return {factor.real() * place.real() - factor.imag() * place.imag() + shift.real(),
            factor.real() * place.imag() + factor.imag() * place.real() + shift.imag()};
  }
};

/// Lays `moved` on `fixed`, by the points that both have.
Overlay overlay_of(const Posture& moved, const Posture& fixed);

/// Each point where it is on average. One that no posture has is absent.
Posture mean_posture(std::span<const Posture> postures);

/// Sets `is_reflected`, and gives the postures as they lie on their mean, each reflected or not.
std::vector<Posture> superimpose(std::span<Posture> postures);

}  // namespace lanner
