#pragma once

#include "lanner/metrics/summary.h"

namespace lanner {

/// All of an evaluation, for keeping with the weights that it judges. Reading throws Json::exception.
Json stored_json(const Evaluation& evaluation);
Evaluation evaluation_from(const Json& stored);

}  // namespace lanner
