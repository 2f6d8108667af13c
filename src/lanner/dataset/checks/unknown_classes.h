#pragma once

#include "lanner/dataset/checks/classes.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// Refuses labels whose class is unknown, with the --class-map that would mend them. `rules` are those already given.
void refuse_unknown_classes(const Labels& labels, const ClassTable& table, std::vector<ClassRule> rules,
                            Findings& findings);

}  // namespace lanner
