#pragma once

#include <span>

#include "lanner/dataset/formats/reader.h"
#include "lanner/dataset/skeletons.h"

// Keypoints, for the formats that have them.
namespace lanner {

// Where a label lists all its class's points in order.

/// `stride` is 3 for x, y and visibility. With 2, a point is absent if it is negative or at 0, 0. A label none of whose
/// points is there gets none.
void set_points(Label& label, std::span<const float> values, size_t stride);

/// Refuses labels with another number of points than their class. A class that lists none gets the commonest number.
/// Absent points may pad a label.
void require_point_counts(Reader& reader, std::span<ImageRecord> records);

// Where each point is drawn and named by itself.

/// The lists among the members of a JSON object.
SkeletonLists skeleton_lists_in(JsonValue object);

/// Adds to the skeleton of a class, whose points keep this order.
void declare_points(ClassEntry& entry, const Skeleton& skeleton);

/// False where the label has a point of that name already.
bool add_point(Labels& labels, Label& label, std::string_view name, Keypoint point);

struct DrawnPoint {
  std::string name;
  Keypoint point;
  std::string group;  ///< empty where it is in none
  int position = 0;
};

/// The indices of an image's labels, by their groups.
using GroupMembers = std::multimap<std::string, size_t>;

/// Gives each point to the object of its group, or else to the one object around it, and reports those that have none.
/// The labels are in the "xyxy" notation.
void attach_points(Reader& reader, ImageRecord& record, const GroupMembers& members,
                   std::span<const DrawnPoint> points);

}  // namespace lanner
