#pragma once

#include "arguments.h"
#include "lanner/dataset/load_options.h"

namespace lanner::cli {

/// A command's own options, followed by --format, --class-map and the others that say how to read DATA.
std::vector<Option> with_data_options(std::vector<Option> options);

/// `base`, changed by the data options that were given.
LoadOptions read_data_options(const Arguments& arguments, LoadOptions base = {});

}  // namespace lanner::cli
