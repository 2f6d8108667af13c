#pragma once

#include <span>
#include <string>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/base/observer.h"
#include "lanner/base/options.h"
#include "lanner/machine/process.h"
#include "lanner/ranks/team.h"

namespace lanner::cli {

/// A command's surroundings. It fills in both `document` and `text`; the one that the user asked for is printed when
/// it returns or throws, so what it wrote before an Error is still reported.
struct Context {
  Observer observer;
  Deaths deaths;  ///< of earlier processes, for a supervised command
  Json document;  ///< `diagnostics` is added afterwards
  std::string text;
  /// Prints at once what cannot wait for the result: on standard output, unless that is kept for JSON.
  std::function<void(const std::string&)> announce;
  std::shared_ptr<Team> team = std::make_shared<Team>();
  double spent_seconds = 0;  ///< between the user's command and this call
};

/// A subcommand. Every one also takes --json and --help. Throw an Error for any exit code but 0.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  void (*run)(const OptionValues&, Context&) = nullptr;
  /// Runs in a child process that is restarted if it dies, and stop signals reach Observer::stop_requested.
  bool supervised = false;
  /// What `document` starts as: the keys that must be there even when the command fails before it runs.
  Json blank_document = Json::object();
  /// For a supervised command that can run as several ranks: how many its arguments ask for.
  int (*rank_count)(const OptionValues&) = nullptr;
  /// For --help: what follows the command's name.
  std::vector<std::string> examples;
  /// Whether it goes on until a stop signal, which then reaches Observer::stop_requested.
  bool (*runs_until_stopped)(const OptionValues&) = nullptr;
};

/// Reads the words after the command's name. Throws a usage error, which may point to one of the `others`.
OptionValues parse_arguments(const Command& command, const std::vector<std::string>& words,
                             std::span<const Command> others = {});

/// The same checks for values that come by name, as from Python. A flag that is false is left out.
OptionValues checked_arguments(const Command& command, OptionValues arguments);

std::string help_text(const Command& command);

/// In the order of `lanner --help`.
const std::vector<Command>& all_commands();

}  // namespace lanner::cli
