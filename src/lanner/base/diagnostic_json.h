#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"

namespace lanner {

/// The `diagnostics` list of every JSON document.
Json diagnostics_json(const Diagnostics& diagnostics);

}  // namespace lanner
