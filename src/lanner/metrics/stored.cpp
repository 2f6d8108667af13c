#include "lanner/metrics/stored.h"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(lanner::Json& json, const std::optional<T>& value) {
    json = value ? lanner::Json(*value) : lanner::Json();
  }
  static void from_json(const lanner::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

}  // namespace nlohmann

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Box, x1, y1, x2, y2)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mark, fate, class_index, box, score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultyImage, image_index, mistakes, marks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Confusion, labelled, detected, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mistakes, threshold, counts, confusion, worst, small_objects, small_hits,
                                   tight_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassMetrics, objects, ap, ap50, ap75, precisions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Metrics, values, classes, objects, detections, highest_score, most_objects,
                                   raised_cap, raised_cap_ap)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evaluation, boxes, masks, mistakes)

Json stored_json(const Evaluation& evaluation) { return evaluation; }
Evaluation evaluation_from(const Json& stored) { return stored.get<Evaluation>(); }

}  // namespace lanner
