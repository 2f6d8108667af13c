#pragma once

#include <string>
#include <utility>
#include <vector>

namespace lanner {

/// What the names of classes or of points say about left and right.
struct SideNames {
  /// Indices, the left one first: left_eye and right_eye, l_ear, earL, LF, topLeft, lsho and so on.
  std::vector<std::pair<int, int>> pairs;
  bool has_lone_side = false;  ///< a name says left or right, and has no twin
};

SideNames side_names(const std::vector<std::string>& names);

}  // namespace lanner
