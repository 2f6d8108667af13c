#pragma once

#include "lanner/report/parts.h"

// What a page says of one evaluation.
namespace lanner::report {

/// One sentence, the main figures and the `limits`. It points to the findings if `diagnostics` has a warning.
void add_verdict(Page& page, const Evaluation& evaluation, const std::vector<Limit>& limits,
                 const Diagnostics& diagnostics);

/// Beside the verdict, the classes and the `images` from browser_json; below it, the counts of mistakes and the curves.
void add_evaluation(Page& page, const Evaluation& evaluation, const std::vector<std::string>& class_names,
                    const Json& images);

/// The confusion matrix of the classes that are `shown`. Its cells add up to the counts of each kind of mistake.
Table confusion_table(const Mistakes& mistakes, const std::vector<int>& shown, const std::vector<std::string>& names);

}  // namespace lanner::report
