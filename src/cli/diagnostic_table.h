#pragma once

#include <string_view>
#include <vector>

namespace lanner::cli {

/// What a diagnostic's code stands for, wherever it is given.
struct Explanation {
  std::string_view code;
  std::string_view outcome;  ///< a note, a warning, or the exit code
  std::string_view meaning;
  std::string_view remedy;  ///< empty where there is nothing to mend
};

struct DiagnosticGroup {
  std::string_view title;
  std::vector<Explanation> rows;
};

const std::vector<DiagnosticGroup>& diagnostic_table();

}  // namespace lanner::cli
