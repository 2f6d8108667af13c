#pragma once

#include "lanner/train/recipe.h"

// The parts of a recipe on a FrozenEncoder that follow the data and the time. A machine's speed is taken from its kind
// and its cores, and is never measured, so that one command gives one recipe.

namespace lanner {

/// What the user has fixed.
struct ViewChoices {
  std::optional<SizeRule> size;
  std::optional<int> views;
  std::optional<int> head_width;
  std::optional<int> trained_blocks;
};

/// Settles the rest of those in a job whose recipe is otherwise whole, and says why in its reasons. Ranks call it
/// together, and take the leader's word, since that may follow what its cache holds.
void choose_views(Job& job, const ViewChoices& chosen, bool on_cpu);

}  // namespace lanner
