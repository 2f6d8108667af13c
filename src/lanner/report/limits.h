#pragma once

#include <string>
#include <vector>

#include "lanner/metrics/summary.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// What is known of the model beside its evaluation.
struct Background {
  std::vector<std::string> class_names;
  std::vector<int64_t> training_objects;  ///< by class; empty where unknown
  std::string size;                       ///< as --size takes it; empty where unknown
  bool undertrained = false;              ///< it had few steps, or its AP was still rising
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
