#pragma once

#include <algorithm>
#include <charconv>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <variant>

#include "lanner/base/files.h"
#include "lanner/base/json.h"

namespace lanner {

// An option on its way from a command line, a YAML file or Python into a typed struct. The rows are in
// options/training_table.cpp and src/cli/command_options.cpp.

using OptionList = std::vector<std::string>;
using OptionMap = std::vector<std::pair<std::string, std::string>>;
/// A flag's text is "true" or "false".
using OptionValue = std::variant<std::string, OptionList, OptionMap>;
/// By Option::name.
using OptionValues = std::map<std::string, OptionValue, std::less<>>;

/// What Python may give for an option, beside the text of a command line.
enum class OptionType : uint8_t {
  text,
  flag,
  integer,
  number,
  amount,   ///< a number, or text with a unit
  keyword,  ///< one of its choices or suggestions
  path,
  paths,
  list,   ///< of keywords or numbers
  names,  ///< a list of any texts, or a file of them
  map,
  scores,  ///< a number, or a number for each of some names
};

/// One thing that a command accepts: {"--out", "DIR", "..."}, a flag {"--strict", "", "..."}, or {"DATA", "", "..."}.
struct Option {
  std::string name;
  std::string value_name;
  std::string help;
  OptionType type = OptionType::text;
  std::string usual;  ///< its default, in words
  bool required = false;
  bool repeated = false;                 ///< a command line keeps every value; otherwise the last one wins
  std::vector<std::string> choices;      ///< the only values allowed, if any are listed
  std::vector<std::string> suggestions;  ///< for a shell to complete, where the option's reader judges the value
  std::string group;                     ///< of options that several commands share
};

inline bool is_positional(const Option& option) { return !option.name.starts_with('-'); }
inline bool is_flag(const Option& option) { return !is_positional(option) && option.value_name.empty(); }

/// For --help, and so for what is generated from the table.
Json option_json(const Option& option);

/// A value as a command line would have it. In a map, a backslash goes before a comma, = or backslash in a name.
std::string text_of(const OptionValue& value);

// Readers. Each throws std::invalid_argument with the form that the value must have.

bool flag_in(const OptionValue& value);
int64_t integer_in(const OptionValue& value, int64_t low, int64_t high);
double number_in(const OptionValue& value, double low, double high, const std::string& form);
int64_t bytes_in(const OptionValue& value);
double seconds_in(const OptionValue& value);
/// The value's place among `names`.
size_t choice_in(const OptionValue& value, const std::vector<std::string>& names);
/// A list's items, or a text as the only one.
OptionList items_in(const OptionValue& value);
/// Those of a list, or of a text with commas, without spaces. "none" stands for no item.
OptionList keywords_in(const OptionValue& value);
/// Those of a map, or of texts such as "FROM=TO,FROM=TO" with text_of's backslashes.
OptionMap pairs_in(const OptionValue& value);
/// Those of a map, or of texts such as "NAME=X,NAME=X". An X has no comma or =, so a name needs no backslashes.
OptionMap scores_in(const OptionValue& value);
/// The parts of a text between its commas, except those that have a backslash before them.
OptionList names_in(std::string_view text);

template <typename T>
T required(std::optional<T> value, const std::string& form) {
  if (!value) throw std::invalid_argument(form);
  return *std::move(value);
}

/// The whole text as a number from `low` to `high`.
template <typename T>
std::optional<T> number_between(std::string_view text, T low, T high) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= low && value <= high)) return std::nullopt;
  return value;
}

/// Calls `read`, and makes its std::invalid_argument a usage error about this option. `file` is where the value is
/// from.
void read_option(const Option& option, const OptionValue& value, const fs::path& file,
                 const std::function<void()>& read);

/// Throws `unknown-option` for a key of a file, with the nearest that there is.
[[noreturn]] void refuse_unknown_key(const std::string& name, const std::vector<Option>& options, const fs::path& file);

/// `table` is a vector of structs with an `option` and a `set(Target&, const OptionValue&)`.
std::vector<Option> options_in(const auto& table) {
  std::vector<Option> options;
  for (const auto& row : table) options.push_back(row.option);
  return options;
}

/// Changes `target` by each of the values. `file` is where they are from, if from one.
template <typename Target>
Target apply_options(const auto& table, const OptionValues& values, Target target, const fs::path& file = {}) {
  for (const auto& [name, value] : values) {
    const auto row =
        std::ranges::find(table, name, [](const auto& one) -> const std::string& { return one.option.name; });
    if (row == table.end()) refuse_unknown_key(name, options_in(table), file);
    read_option(row->option, value, file, [&] { row->set(target, value); });
  }
  return target;
}

}  // namespace lanner
