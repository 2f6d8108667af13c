#pragma once

#include <fmt/format.h>

#include "lanner/base/options.h"
#include "lanner/dataset/input/text.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// One option of a command, and where its value goes.
template <typename Target>
struct OptionRow {
  Option option;
  /// Throws std::invalid_argument with the form that the value must have, or Error.
  std::function<void(Target&, const OptionValue&)> set;

  // These are for an option that a run saves in recipe.yaml. Where it is not given, a resumed run has its own value.
  std::function<bool(const Target&)> is_given;
  std::function<Json(const Recipe&, const Target&)> saved;  ///< null to leave it out of the file
  std::optional<std::string> if_left_out;                   ///< what that means, whatever the default may become
};

template <typename Target>
using OptionTable = std::vector<OptionRow<Target>>;

/// The parts that tables are made of.
namespace rows {

using Value = const OptionValue&;
using enum OptionType;

template <typename Target>
OptionTable<Target> joined(std::initializer_list<OptionTable<Target>> tables) {
  OptionTable<Target> all;
  for (const auto& table : tables) all.insert(all.end(), table.begin(), table.end());
  return all;
}

template <typename Target>
OptionTable<Target> grouped(const std::string& group, OptionTable<Target> table) {
  for (auto& row : table) row.option.group = group;
  return table;
}

/// A table for one member of a larger struct.
template <typename Target, typename Part>
OptionTable<Target> for_member(Part Target::* member, const OptionTable<Part>& table) {
  OptionTable<Target> rows;
  for (const OptionRow<Part>& own : table) {
    auto& row = rows.emplace_back(own.option, [=](Target& target, Value value) { own.set(target.*member, value); });
    if (!own.saved) continue;
    row.is_given = [=](const Target& target) { return own.is_given(target.*member); };
    row.saved = [=](const Recipe& recipe, const Target& target) { return own.saved(recipe, target.*member); };
    row.if_left_out = own.if_left_out;
  }
  return rows;
}

/// An option whose value, as `read` gives it, is one member.
template <typename Target, typename Member, typename Read = std::string (*)(Value)>
OptionRow<Target> row(Option option, Member Target::* member, const Read& read = &text_of) {
  return {std::move(option), [=](Target& target, Value value) { target.*member = read(value); }};
}

inline auto whole(int low, int high) {
  return [=](Value value) { return static_cast<int>(integer_in(value, low, high)); };
}

/// `names` are in the order of the enum's values.
template <typename Enum>
auto one_of(const std::vector<std::string>& names) {
  return [=](Value value) { return static_cast<Enum>(choice_in(value, names)); };
}

inline Option keywords(std::string name, std::string value_name, std::string help, std::string usual,
                       std::vector<std::string> names) {
  return {.name = std::move(name),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .type = keyword,
          .usual = std::move(usual),
          .suggestions = std::move(names)};
}

inline Option choices(std::string name, std::string value_name, std::string help, std::string usual,
                      std::vector<std::string> names, bool is_required = false) {
  return {std::move(name),  std::move(value_name), std::move(help), keyword,
          std::move(usual), is_required,           false,           std::move(names)};
}

inline Option needed_path(std::string name, std::string value_name, std::string help) {
  return {.name = std::move(name),
          .value_name = std::move(value_name),
          .help = std::move(help),
          .type = path,
          .required = true};
}

/// Its errors have a code of their own.
template <typename Target>
OptionRow<Target> about_data(OptionRow<Target> own) {
  own.set = [name = own.option.name, set = own.set](Target& target, Value value) {
    try {
      set(target, value);
    } catch (const std::invalid_argument& form) {
      fail(Failure::usage, "bad-data-option", fmt::format("{} cannot be {}", name, shell_word(text_of(value))),
           fmt::format("give {}", form.what()));
    }
  };
  return own;
}

}  // namespace rows

}  // namespace lanner
