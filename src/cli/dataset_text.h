#pragma once

#include "lanner/api/check.h"
#include "lanner/base/json.h"

namespace lanner::cli {

/// The keys that `check` and `convert` share. A default report gives their blank forms.
Json dataset_json(const CheckReport& report);

/// The format, a table of splits and classes, and the sizes of images and objects.
std::string dataset_text(const CheckReport& report);

}  // namespace lanner::cli
