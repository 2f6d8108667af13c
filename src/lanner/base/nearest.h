#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanner {

/// The name that `typed` was most likely meant to be: the first with the fewest edits, letter case aside.
/// Empty only where there are no names.
std::string nearest_name(std::string_view typed, const std::vector<std::string>& names);

}  // namespace lanner
