#pragma once

#include "lanner/dataset/corrections.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// Each suspect drawn, to accept or reject. `document` is their audit_json, which the page saves with the decisions.
void add_suspects(Page& page, const Dataset& dataset, std::span<const Suspect> suspects, const Json& document);

}  // namespace lanner::report
