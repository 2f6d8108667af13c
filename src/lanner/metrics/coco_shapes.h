#pragma once

#include "lanner/dataset/formats/coco_records.h"
#include "lanner/metrics/overlaps.h"

// Keypoints and oriented boxes, as COCO's ground truth and results have them. Each throws `bad-record`.
namespace lanner {

/// Null for a class without points. `points_in_labels` stands in where the category lists none.
std::shared_ptr<const Skeleton> skeleton_of_category(const fs::path& file, const CocoRecord<double>& category,
                                                     size_t points_in_labels);

/// `object` has the annotation's ids and box. Its area is 0 where that states none.
ShapedTruth posed_truth(const fs::path& file, const CocoRecord<double>& record, TruthObject object,
                        const std::shared_ptr<const Skeleton>& skeleton, std::string_view class_name);
ShapedDetection posed_detection(const fs::path& file, const CocoRecord<double>& record, const ScoredObject& object,
                                const std::shared_ptr<const Skeleton>& skeleton, std::string_view class_name);

/// By its `obb`, or else the smallest rectangle around its segmentation, or else its box with any `rotation`.
/// An upright box with none of these is only taken from the ground truth.
ShapedTruth turned_truth(const fs::path& file, const CocoRecord<double>& record, TruthObject object);
ShapedDetection turned_detection(const fs::path& file, const CocoRecord<double>& record, const ScoredObject& object);

}  // namespace lanner
