#pragma once

#include "lanner/export/recorder.h"

// The rules for suppression and RoIAlign. Each has one form with ONNX's own operators of varying size, for one image,
// and one for a graph with fixed shapes.
namespace lanner::exporting {

std::vector<Value> lower_nms(const Call& call);
std::vector<Value> lower_roi_align(const Call& call);

/// With fixed shapes, only so many of the best boxes are candidates for `limit` rows.
int64_t fixed_candidates(int64_t limit);

}  // namespace lanner::exporting
