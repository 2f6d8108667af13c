#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/metrics/summary.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// AP and AP50 of each kind, and the suggested threshold.
Figures headline_figures(const Evaluation& evaluation);

/// The images with the most mistakes, which are drawn on them. One that cannot be read is left out.
std::vector<Picture> worst_pictures(const Mistakes& mistakes, const Split& split,
                                    const std::vector<std::string>& class_names, PixelRange range);

/// Each class's figures and curve, the threshold, the confusion matrix and the worst images.
void add_evaluation(Page& page, const Evaluation& evaluation, const std::vector<std::string>& class_names,
                    const std::vector<Picture>& worst);

}  // namespace lanner::report
