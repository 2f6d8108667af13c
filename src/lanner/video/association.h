#pragma once

#include <span>
#include <vector>

#include "lanner/video/motion.h"

// How alike two sightings are, in one frame or in two.
namespace lanner {

struct ClassSighting : Sighting {
  int class_index = 0;
};

/// From 0 to 1: their IoU, with what the picture's border hides filled in. Detectors mistake an object's class now and
/// then, so another class only lessens it.
float overlap_of(const ClassSighting& expected, const ClassSighting& seen);

/// From 0 to 1, by their sizes alone. Where objects cross, those tell them apart.
float likeness_of(const Sighting& expected, const Sighting& seen);

/// From where it was expected to where it is seen.
Point step_between(const Sighting& expected, const Sighting& seen);

/// The step that much of the scene has made between two looks, as on a belt or when the camera turns; it may be none at
/// all. Nothing if the objects go their own ways. Of two that fit alike, it is the nearer to `usual`.
std::optional<Point> common_step(std::span<const ClassSighting> before, std::span<const ClassSighting> after,
                                 Point usual);

}  // namespace lanner
