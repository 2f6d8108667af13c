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
  int largest_side = SizeRule::largest_side;  ///< at which it is fast enough
};

/// The FLOPs a second of a matrix product on such machines as the job's ranks have.
double usual_product_rate(const Job& job, bool on_cpu);

/// The long side at which all but the smallest objects span a token and a half, up to the greatest that is chosen.
int ample_long_side(const Job& job);
/// That, within what suits the images and the run. It enlarges no image more than twice.
int long_side_for_objects(const Job& job);
/// For a recipe's reasons.
std::string size_reason(int side, int wanted, int largest);

/// Settles the rest of those in a job whose recipe is otherwise whole, and says why in its reasons. Ranks call it
/// together, and take the leader's word, since that may follow what its cache holds.
void choose_views(Job& job, const ViewChoices& chosen, bool on_cpu);

}  // namespace lanner
