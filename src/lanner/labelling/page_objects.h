#pragma once

#include <span>

#include "lanner/dataset/dataset.h"

// Objects and classes as the page sends them and as they are stored. contributing/labelling.md has the keys.
// Reading throws std::invalid_argument or a Json::exception.
namespace lanner {

/// Masks must be outlines.
Json objects_json(std::span<const Instance> objects);
/// Boxes, outlines and points are kept within the image. An object of which nothing is left there is left out.
std::vector<Instance> objects_from(const Json& json, const std::vector<Class>& classes, Size image);
Box box_within(const Json& corners, Size image);

Json class_json(const Class& one);
Class class_from(const Json& json, int64_t index);

/// Trimmed and composed. Throws `bad-class-name` for one that is empty, very long or more than one line.
std::string checked_name(std::string_view name);
/// The skeleton with its points renamed, and perhaps more at the end. Null for no points. Throws `bad-class-name`.
std::shared_ptr<const Skeleton> with_points(const Skeleton* skeleton, const std::vector<std::string>& names);

}  // namespace lanner
