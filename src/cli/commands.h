#pragma once

#include <vector>

#include "command.h"

namespace lanner::cli {

/// In the order of `lanner --help`.
const std::vector<Command>& all_commands();

}  // namespace lanner::cli
