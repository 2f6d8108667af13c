#pragma once

#include "arguments.h"
#include "lanner/train/trained_model.h"

namespace lanner::cli {

/// `own`, followed by --size and --classes.
std::vector<Option> with_model_options(std::vector<Option> own);
ModelChoices model_choices_of(const Arguments& arguments);

/// --max-detections, or 0.
int most_detections_of(const Arguments& arguments);

}  // namespace lanner::cli
