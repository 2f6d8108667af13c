#include "unknown_words.h"

#include <fmt/ranges.h>

#include "lanner/base/address.h"
#include "lanner/base/peer_words.h"
#include "lanner/base/typos.h"

namespace lanner::cli {
namespace {

/// --max-det for max_det=5.
std::string as_option(std::string_view word) {
  word = word.substr(0, word.find('='));
  std::string name = "--" + std::string(word.substr(std::min(word.size(), word.find_first_not_of('-'))));
  std::ranges::replace(name, '_', '-');
  return name;
}

/// Null where it has none of that name.
const Option* option_called(const Command& command, const std::string& name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found != command.options.end() ? &*found : nullptr;
}

/// Empty, or else it ends with "; ".
std::string advice_on_option(const Command& command, const std::string& word, std::span<const Command> others) {
  const std::string name = as_option(word);
  if (const Option* own = option_called(command, name))
    return fmt::format("write it as {}{}; ", name, is_flag(*own) ? "" : " " + own->value_name);
  if (const std::string_view advice = advice_on_peer_option(command.name, word); !advice.empty())
    return fmt::format("{}; ", advice);
  std::vector<std::string> owners;
  for (const Command& other : others) {
    if (option_called(other, name) != nullptr) owners.push_back(other.name);
  }
  if (!owners.empty()) return fmt::format("it is an option of {}; ", fmt::join(owners, ", "));
  std::vector<std::string> names;
  for (const Option& option : command.options) {
    if (!is_positional(option)) names.push_back(option.name);
  }
  names.insert(names.end(), {"--json", "--help"});
  return typo_hint(name, names);
}

}  // namespace

bool is_a_setting(const Command& command, const std::string& word) {
  std::error_code ignored;
  return word.find('=') != std::string::npos &&
         (option_called(command, as_option(word)) != nullptr || !advice_on_peer_option(command.name, word).empty()) &&
         !fs::exists(word, ignored);
}

void refuse_word(const Command& command, const std::string& word, std::span<const Command> others) {
  const std::string see_help = fmt::format("see lanner {} --help", command.name);
  if (!word.starts_with('-') && !is_a_setting(command, word)) {
    fail(Failure::usage, "extra-argument",
         fmt::format("lanner {} has no use for \"{}\"", command.name, safe_name(word)),
         "put quotes around a path with spaces, or " + see_help);
  }
  const std::string name = safe_name(word.substr(0, word.find('=')));
  fail(Failure::usage, "unknown-option",
       word.starts_with('-') ? fmt::format("lanner {} has no option {}", command.name, name)
                             : fmt::format("lanner {} takes no settings in the form {}=...", command.name, name),
       advice_on_option(command, word, others) + see_help);
}

void refuse_command(std::span<const Command> commands, const std::string& word) {
  std::vector<std::string> names = {"--help", "--version"};
  for (const Command& command : commands) names.push_back(command.name);
  const std::string_view advice = advice_on_peer_command(word);
  fail(Failure::usage, "unknown-command", fmt::format("there is no command \"{}\"", safe_name(word)),
       advice.empty() ? typo_hint(word, names) + "lanner --help lists the commands" : std::string(advice));
}

}  // namespace lanner::cli
