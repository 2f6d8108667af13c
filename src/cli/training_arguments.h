#pragma once

#include <vector>

#include "arguments.h"
#include "lanner/api/train_options.h"

namespace lanner::cli {

/// `own`, followed by --device, --memory and the other resources.
std::vector<Option> with_resource_options(std::vector<Option> own);
Resources resources_of(const Arguments& arguments);

/// `own`, followed by --config and every training option.
std::vector<Option> with_training_options(std::vector<Option> own);
/// The command line wins over --config.
TrainOptions train_options_of(const Arguments& arguments);

}  // namespace lanner::cli
