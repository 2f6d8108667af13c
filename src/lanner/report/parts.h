#pragma once

#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/summary.h"
#include "lanner/metrics/summary.h"
#include "lanner/report/curves.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// Counts by split and class, and the sizes of images and objects.
void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary);

/// Each with its examples and its remedy.
void add_findings(Page& page, const Diagnostics& diagnostics);

/// AP and AP50 of each kind, and the suggested threshold.
Figures headline_figures(const Evaluation& evaluation);

/// The images with the most mistakes, which are drawn on them. One that cannot be read is left out.
std::vector<Picture> worst_pictures(const Mistakes& mistakes, const Split& split,
                                    const std::vector<std::string>& class_names, PixelRange range);

/// Each class's figures and curve, the threshold, the confusion matrix and the worst images.
void add_evaluation(Page& page, const Evaluation& evaluation, const std::vector<std::string>& class_names,
                    const std::vector<Picture>& worst);

/// What is known of the model beside its evaluation.
struct Background {
  std::vector<std::string> class_names;
  std::vector<int64_t> training_objects;  ///< by class; empty where unknown
  std::string size;                       ///< as --size takes it; empty where unknown
  Log log;                                ///< of its run, if that has finished
};

/// Something that holds a model back, in plain words.
struct Limit {
  std::string code;
  std::string headline;
  std::string advice;  ///< the evidence, and what to do
};

/// The gravest first, and never none. The evaluation must have its mistakes.
std::vector<Limit> limits_of(const Evaluation& evaluation, const Background& background);

void add_limits(Page& page, const Evaluation& evaluation, const Background& background);

}  // namespace lanner::report
