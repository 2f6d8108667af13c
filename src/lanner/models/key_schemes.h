#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lanner/geometry/canvas.h"
#include "lanner/models/conventions.h"

namespace lanner {

/// How another trainer names its tensors, and what else goes with them.
struct KeyScheme {
  std::string name;
  std::vector<std::string> markers;  ///< a file with all of these tensors follows the scheme
  /// Each is tried in turn on a name, and replaces the first place where it fits. "^" fits the start.
  std::vector<std::pair<std::string, std::string>> renames;
  Conventions conventions;
  Sizing sizing = Sizing::shared;
  bool background_last = false;  ///< and with no box or mask of its own
  bool backbone_only = false;

  /// Lanner's name for one of the scheme's tensors.
  std::string own_name(const std::string& theirs) const;
};

/// The first that fits a file is the file's.
const std::vector<KeyScheme>& key_schemes();

/// Whether a tensor that no model reads can be left out with no change to the model's results.
bool is_dispensable(std::string_view own_name);

}  // namespace lanner
