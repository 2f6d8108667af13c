#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lanner::cli {

/// One thing a command accepts: {"--out", "DIR", "..."}, a flag {"--strict", "", "..."}, or {"DATA", "", "..."}.
struct Option {
  std::string name;
  std::string value_name;
  std::string help;
  bool required = false;
  bool repeated = false;                 ///< keeps every value; otherwise the last one wins
  std::vector<std::string> choices;      ///< the only values allowed, if any are listed
  std::vector<std::string> suggestions;  ///< for a shell to complete, where the command itself judges the value
};

inline bool is_positional(const Option& option) { return !option.name.starts_with('-'); }
inline bool is_flag(const Option& option) { return !is_positional(option) && option.value_name.empty(); }

/// What the user typed, by option name. A flag that was given holds "true".
/// The typed readers throw a usage error that names the option and the form it takes.
struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> values;

  bool has(std::string_view name) const { return values.contains(name); }
  std::vector<std::string> list(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = {}) const;
  std::optional<int64_t> integer(std::string_view name) const;
  std::optional<double> number(std::string_view name) const;
  std::optional<int64_t> bytes(std::string_view name) const;
  std::optional<double> seconds(std::string_view name) const;
};

/// Throws a usage error for a required option that is missing, or a value that is not among the choices.
void check_arguments(const Arguments& arguments, const std::vector<Option>& options, std::string_view command);

}  // namespace lanner::cli
