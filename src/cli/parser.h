#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace lanner::cli {

/// Reads the words after the command's name. Throws a usage error, with the nearest name for a mistyped option.
OptionValues parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The same checks for values that come by name, as from Python. A flag that is false is left out.
OptionValues checked_arguments(const Command& command, OptionValues arguments);

std::string help_text(const Command& command);

}  // namespace lanner::cli
