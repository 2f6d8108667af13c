#pragma once

#include <string>
#include <vector>

namespace lanner::cli {

/// Runs this program with `words` as `count` ranks on this machine, and gives rank 0's output and exit code as its own.
/// Stop signals are passed on. Throws `rank-lost` if a rank dies.
int run_own_ranks(int count, const std::vector<std::string>& words);

}  // namespace lanner::cli
