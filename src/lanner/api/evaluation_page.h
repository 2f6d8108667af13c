#pragma once

#include "lanner/api/evaluate_results.h"
#include "lanner/report/parts.h"

namespace lanner {

/// The evaluation's part of a run's report, alone. With `images`, one can page through them.
void write_evaluation_page(const fs::path& file, const std::string& title, const ResultsReport& results,
                           const report::Background& background, const std::vector<report::Picture>& worst,
                           const Diagnostics& warnings, const Split* images = nullptr, PixelRange range = {});

}  // namespace lanner
