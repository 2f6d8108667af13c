#pragma once

#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/xml.h"

namespace lanner {

/// By the name of their label. A joint is a label with a parent, whose SVG has the edges.
std::map<std::string, Skeleton> cvat_skeletons_in(pugi::xml_node meta, const fs::path& file, Findings& findings);

/// Of a <points> element. Nothing unless it has one point.
std::optional<Keypoint> cvat_point_in(pugi::xml_node element);

}  // namespace lanner
