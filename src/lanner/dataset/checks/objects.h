#pragma once

#include "lanner/dataset/checks/classes.h"
#include "lanner/dataset/inspection.h"

namespace lanner {

/// Turns the labels of usable records into objects, mending or dropping the faulty ones, and fills the inspection's
/// splits and flagged images. It consumes the labels.
void build_splits(Labels& labels, const ClassTable& table, const LoadOptions& options, Inspection& inspection,
                  Findings& findings);

}  // namespace lanner
