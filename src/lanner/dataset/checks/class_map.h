#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanner {

/// Each side is an id or a name.
struct ClassRule {
  std::string from;
  std::string to;
};

/// As the target of a rule, this leaves a class out.
constexpr std::string_view no_class = "-";

/// "FROM=TO,...". A backslash makes the next character part of a name. Throws Error with Failure::usage.
std::vector<ClassRule> parse_class_map(std::string_view text);

/// The option that gives these rules, ready to paste into a shell.
std::string class_map_option(const std::vector<ClassRule>& rules);

}  // namespace lanner
