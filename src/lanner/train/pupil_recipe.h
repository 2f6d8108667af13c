#pragma once

#include "lanner/train/recipe.h"

// The parts of a recipe that follow the data and the time, for a model that learns whole on crops. As in view_recipe.h,
// nothing is measured.

namespace lanner {

/// The pictures' worth of crops that the run will train on at this long side.
double pictures_seen(const Job& job, int long_side, bool on_cpu);

/// The long side that suits the objects, or less if the run is too short for that, and at most `largest`. It says
/// why in `reason`.
int pupil_long_side(const Job& job, int largest, bool on_cpu, std::string& reason);

}  // namespace lanner
