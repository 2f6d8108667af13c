#pragma once

#include <span>

#include "lanner/dataset/checks/mirror_guesses.h"

namespace lanner {

struct MirrorVerdict {
  Pairing trusted;            ///< empty if none can be
  Pairing likeliest;          ///< by the labels, trusted or not; may be empty
  bool refutes_file = false;  ///< the skeleton's own `mirror` is contradicted, and not merely unconfirmed
  bool is_by_names = false;
};

/// Pairs that the file or the names state stand unless the labels contradict them. The identity, which exporters write
/// unasked, and pairs that nobody stated need the labels' support. `objects` have poses of this skeleton.
MirrorVerdict judge_mirror(const Skeleton& skeleton, std::span<const Instance* const> objects);

}  // namespace lanner
