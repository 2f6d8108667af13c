#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace lanner::cli {

/// Reads the words after the command's name. Throws a usage error, with the nearest name for a mistyped option.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

std::string help_text(const Command& command);

}  // namespace lanner::cli
