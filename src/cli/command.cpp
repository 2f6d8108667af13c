#include "command.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "console.h"
#include "lanner/base/address.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/typos.h"
#include "unknown_words.h"

namespace lanner::cli {
namespace {

/// CLI11 would split a folder named "[a,b]" in two, so a list of positional words is taken from what it leaves over.
bool takes_leftovers(const Option& option) { return is_positional(option) && option.repeated; }

void declare(CLI::App& parser, const Option& option) {
  if (is_flag(option)) {
    parser.add_flag(option.name);
  } else if (!is_positional(option)) {
    parser.add_option(option.name)->take_all();
  } else if (!takes_leftovers(option)) {
    parser.add_option(option.name);
  }
}

std::string synopsis(const Option& option) {
  if (is_positional(option)) return option.name + (option.repeated ? "..." : "");
  return is_flag(option) ? option.name : option.name + " " + option.value_name;
}

}  // namespace

OptionValues checked_arguments(const Command& command, OptionValues arguments) {
  for (const auto& [name, value] : arguments) {
    if (std::ranges::count(command.options, name, &Option::name) == 0) refuse_word(command, name);
  }
  for (const Option& option : command.options) {
    const auto given = arguments.find(option.name);
    const std::string text = given != arguments.end() ? text_of(given->second) : "";
    if (option.required && text.empty()) {
      fail(Failure::usage, "missing-argument",
           fmt::format("lanner {} needs {}{}{}: {}", command.name, option.name, option.value_name.empty() ? "" : " ",
                       option.value_name, option.help),
           fmt::format("see lanner {} --help", command.name));
    }
    if (given == arguments.end()) continue;
    if (command.name == "predict" && option.name != "PATH" && !scheme_of(text).empty()) {
      // Any other error would repeat it, with its password.
      fail(Failure::usage, "bad-value", fmt::format("{} cannot be the address {}", option.name, safe_name(text)),
           "give a stream after the model, as in `lanner predict RUN ADDRESS --out found`");
    }
    if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
      fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", option.name, text),
           fmt::format("{}the choices are {}", typo_hint(text, option.choices), fmt::join(option.choices, ", ")));
    }
    if (is_flag(option) && text == "false") arguments.erase(given);
  }
  return arguments;
}

OptionValues parse_arguments(const Command& command, const std::vector<std::string>& words,
                             std::span<const Command> others) {
  CLI::App parser;
  parser.allow_extras();
  parser.set_help_flag();
  for (const Option& option : command.options) declare(parser, option);
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    fail(Failure::usage, "missing-argument", error.what(), fmt::format("see lanner {} --help", command.name));
  }

  OptionValues arguments;
  const auto list = std::ranges::find_if(command.options, takes_leftovers);
  bool options_ended = false;
  for (const std::string& word : parser.remaining()) {
    if (word == "--" && !std::exchange(options_ended, true)) continue;
    if (list == command.options.end() || (word.starts_with('-') && word != "-" && !options_ended) ||
        is_a_setting(command, word))
      refuse_word(command, word, others);
    std::get<OptionList>(arguments.try_emplace(list->name, OptionList()).first->second).push_back(word);
  }
  for (const Option& option : command.options) {
    if (takes_leftovers(option)) continue;
    const CLI::Option* parsed = parser.get_option(option.name);
    const auto& given = parsed->results();
    if (!given.empty() && is_positional(option) && is_a_setting(command, given.back()))
      refuse_word(command, given.back(), others);
    if (!given.empty()) arguments[option.name] = option.repeated ? OptionValue(given) : OptionValue(given.back());
  }
  return checked_arguments(command, std::move(arguments));
}

std::string help_text(const Command& command) {
  std::string usage = "lanner " + command.name;
  std::vector<Row> rows;
  for (const Option& option : command.options) {
    if (option.required) {
      usage += " " + synopsis(option);
    } else if (is_positional(option)) {
      usage += " [" + synopsis(option) + "]";
    }
    const auto& values =
        option.choices.empty() && option.type == OptionType::keyword ? option.suggestions : option.choices;
    rows.push_back({"  " + synopsis(option),
                    fmt::format("{}{}{}{}", option.help, values.empty() ? "" : ": ", fmt::join(values, ", "),
                                option.usual.empty() ? "" : " (default: " + option.usual + ")")});
  }
  rows.push_back({"  --json", "print the result as one JSON document"});
  rows.push_back({"  -h, --help", "print this help"});
  std::string examples = command.examples.empty() ? "" : "\nExamples:\n";
  for (const std::string& example : command.examples)
    examples += fmt::format("  lanner {} {}\n", command.name, example);
  return fmt::format("lanner {}: {}\n\nUsage: {} [OPTIONS]\n\n{}{}", command.name, command.summary, usage,
                     format_table(rows, "ll"), examples);
}

}  // namespace lanner::cli
