#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// The corners that four numbers mean under "xyxy", "xywh" or "cxcywh".
Box box_from_numbers(const std::array<float, 4>& numbers, std::string_view box_format);

/// Whether a label that should be in 0..1 is too far out for an overhang at the border.
bool is_out_of_range(const Label& label);

/// Refuses coordinates that are wrong all through the dataset: in the wrong unit, or boxes in the wrong form.
/// False if it refused, when faults in single objects are not worth reporting.
bool check_coordinates(const Labels& labels, const LoadOptions& options, Findings& findings);

}  // namespace lanner
