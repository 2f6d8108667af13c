#pragma once

#include <span>
#include <string>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/geometry/instance.h"
#include "lanner/metrics/coco.h"

// How far off the points and the angles of found objects are, in pixels and in degrees.
namespace lanner {

/// By class index; null for a class without points.
using Skeletons = std::vector<std::shared_ptr<const Skeleton>>;

/// For each object, those of the best detection that has chosen it.
class Deviations {
 public:
  void add_object(int class_index) { answers_.push_back({class_index}); }
  /// `object` counts those that were added.
  void offer(size_t object, const Instance& truth, const Instance& found, double score);

  /// Fills in the medians. `skeletons` is empty for oriented boxes.
  void add_to(Metrics& metrics, const Skeletons& skeletons) const;

  void pack_into(std::string& bytes) const;
  void add_packed(std::string_view& bytes);

 private:
  struct Answer {
    int class_index = 0;
    double score = 0;
    std::vector<float> sizes;  ///< one for each point, NaN where that is absent; or the angle's; or none so far
  };

  std::vector<Answer> answers_;
};

/// Adds the medians, and what OKS was taken with, to a shape's `details`.
void add_deviations_json(Json& details, Task task, const Metrics& metrics);

// These take such details, and give nothing for those of boxes and masks.

/// Such as "median point error 4.2 pixels".
std::string deviation_text(const Json& details);
/// The sigmas and the area.
std::string oks_text(const Json& details);
/// A header, and a row for each class or each point.
std::vector<std::vector<std::string>> deviation_rows(const Json& details);

}  // namespace lanner
