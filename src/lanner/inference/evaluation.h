#pragma once

#include <map>

#include "lanner/dataset/tiling.h"
#include "lanner/inference/detection.h"
#include "lanner/metrics/bootstrap.h"
#include "lanner/metrics/overlaps.h"
#include "lanner/metrics/summary.h"

namespace lanner {

/// What a model has found in some of a split's images.
class Evaluator {
 public:
  /// `own_classes` are the model's, and are joined by name to `classes`, which number the split's objects.
  Evaluator(const ModelDescription& model, const std::vector<Class>& own_classes, const Split& split,
            const std::vector<Class>& classes);

  /// No limit drops a detection from this score of the network's up.
  double complete_from = INFINITY;

  /// As much of the model's task as the split has labels for.
  Task task() const { return task_; }
  /// Gives the model's detections the data's points, in the data's order. See point_order.h.
  void match_points(std::vector<Instance>& found) const;
  /// `found` has the network's own scores, best first, and the data's points.
  void add(size_t image_index, std::vector<Instance> found);

  /// These two pass one rank's images to another. The bytes are never empty.
  std::string bytes() const;
  void add_packed(std::string_view bytes);

  /// Makes the scores probabilities, and gives the curves that do so; none if too few detections are right. It is for
  /// a model of the split's own classes with no calibration, once every image has been added.
  std::vector<ScoreCurve> calibrate();

  /// COCO's figures of all the detections, and the mistakes of those that get a row, once every image has been added.
  Evaluation evaluation(const std::optional<Thresholds>& given = {}) const;
  /// Of the finest shape that is judged.
  ResampledAps resampled(int draws) const;
  /// The data's class for one of the model's, or nothing if the data lacks it.
  std::optional<int> in_data(int own_class) const;

 private:
  float calibrated(int own_class, float score) const;
  /// `objects` is filled with the split's, and the result refers to it.
  FinerShapes finer_shapes(std::vector<OrientedBox>& objects) const;

  const Split& split_;
  RowRule rule_;
  std::vector<ScoreCurve> calibration_;
  SizeRule size_;
  int tile_;
  int class_count_;
  Task task_;
  size_t most_rows_;  ///< that count in an image
  std::vector<int> index_in_data_;
  std::vector<CompactObject> detections_;
  std::vector<uint8_t> has_row_;                ///< for each of those
  std::optional<ShapeOverlaps> overlaps_;       ///< of a finer shape than the box
  Skeletons skeletons_;                         ///< the data's, if keypoints are judged
  std::vector<std::vector<int>> point_orders_;  ///< for each of the model's classes then
  bool states_areas_ = false;
  std::vector<OrientedBox> turned_;                      ///< of each detection, if oriented boxes are judged
  std::map<size_t, std::shared_ptr<const Pose>> poses_;  ///< of each image's best rows, for the report's pictures
  std::map<size_t, Polygons> sketches_;                  ///< the same, of their masks
};

/// The limit on an image's detections that suits a model's training and validation images; 0 for its usual one.
int64_t detection_limit_for(std::initializer_list<const Split*> splits);
/// The one under which a model is judged on a split.
int64_t judging_limit(const ModelDescription& model, const Split& split);

/// An upper bound on the host memory of a Evaluator and its evaluation, if each image has so many detections.
int64_t evaluator_bytes(const Split& split, Task task, int64_t detections_in_an_image, int ranks);

/// What the plan's rank finds in its share of the images. With `tiles`, `split` has the windows of those.
Evaluator evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                         const Observer& observer, const TiledSplit* tiles = nullptr);

struct EvaluatorOptions {
  std::optional<double> least_threshold;  ///< that it will be evaluated at; by default the model's own
  bool rows_only = false;                 ///< AP too is of one row for each object
  /// Sees each image's detections first.
  std::function<void(const Evaluator&, size_t, const std::vector<Instance>&)> watch;
};

/// What any Predictor finds in all the images. `own_classes` stand for its classes.
Evaluator evaluate_split(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                         const std::vector<Class>& classes, const Observer& observer,
                         const EvaluatorOptions& options = {});

}  // namespace lanner
