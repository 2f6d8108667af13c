#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace lanner::cli {

/// Runs the command that `words` name, prints its result or its failure, and gives the exit code. --version adds what
/// `build` says.
int run_program(const std::vector<Command>& commands, const std::vector<std::string>& words,
                std::string (*build)() = nullptr);

/// Throws a usage error, with what was probably meant.
const Command& find_command(const std::vector<Command>& commands, const std::string& name);

/// The exception being handled, as an Error.
Error current_error();

}  // namespace lanner::cli
