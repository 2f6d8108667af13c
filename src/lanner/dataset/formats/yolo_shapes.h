#pragma once

#include "lanner/dataset/formats/yolo_layout.h"

// The rows of YOLO pose and YOLO OBB. Until it is read, a long row's values are its label's one polygon.
namespace lanner {

/// Reads every long row as a box and the points that `kpt_shape` declares, and refuses rows of another length.
void read_pose_rows(Reader& reader, const YoloSettings& settings);

/// Makes oriented boxes of the outlines with four corners, if the settings say so or nearly all look so.
void read_corner_rows(Reader& reader, const YoloSettings& settings);

}  // namespace lanner
