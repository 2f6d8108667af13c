#pragma once

#include "lanner/dataset/checks/classes.h"

namespace lanner {

/// Refuses a class whose every label is a crowd, which some exporters do to every mask.
void refuse_crowd_classes(const Labels& labels, const ClassTable& table, Findings& findings);

/// Refuses a dataset that lost too much to repairs or has no objects, given how many images and objects its files list.
void refuse_heavy_losses(const Dataset& dataset, int64_t images, int64_t objects, double max_discard,
                         Findings& findings);

/// Reports classes that training cannot learn, and objects that lack the mask that others have.
void report_class_balance(const Dataset& dataset, Findings& findings);

}  // namespace lanner
