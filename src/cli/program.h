#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace lanner::cli {

/// Runs the command that `words` name, prints its result or its failure, and gives the exit code.
int run_program(const std::vector<Command>& commands, const std::vector<std::string>& words);

}  // namespace lanner::cli
