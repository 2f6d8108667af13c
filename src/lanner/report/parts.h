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

/// Rows of under two cells are left out.
Table table_of(const std::vector<std::vector<std::string>>& rows);

/// Counts by split and class, and the sizes of images and objects.
void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary,
                 Place place = Place::whole);

/// Each with its examples and its remedy.
void add_findings(Page& page, const Diagnostics& diagnostics);

/// A link to them, if any is more than a note.
void add_pointer_to_findings(Page& page, const Diagnostics& diagnostics);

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

}  // namespace lanner::report
