#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanner {

/// Insertions, deletions, substitutions and swaps of neighbours. Letter case does not count, and _ is the same as -.
size_t edit_distance(std::string_view a, std::string_view b);

/// The name of which `typed` is probably a slip or a beginning, leading dashes aside. Empty where none is that near.
std::string likely_name(std::string_view typed, const std::vector<std::string>& names);

/// For a diagnostic's help: "the nearest is NAME; " where there is a likely name, and else nothing.
std::string typo_hint(std::string_view typed, const std::vector<std::string>& names);

}  // namespace lanner
