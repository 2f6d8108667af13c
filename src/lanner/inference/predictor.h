#pragma once

#include <functional>
#include <span>

#include "lanner/base/observer.h"
#include "lanner/models/description.h"

namespace lanner {

struct PredictorOptions {
  /// Called for an image that cannot be read. It throws, or the image counts as having no detections.
  std::function<void(const ImageFile&, const Error&)> on_unreadable;
  int64_t detection_limit = 0;  ///< raises the model's own limit for an image to this, where the model allows it
  double min_score = 0;
  int64_t kept_bytes = 0;         ///< the host memory that the caller will fill with what it is handed
  std::optional<double> nms_iou;  ///< see ImageBatch; an exported file has its own built in
  /// If set, no limit leaves out a detection from this score up, or else the warning `detections-capped` says so.
  std::optional<double> complete_from;
  int64_t enough_rows = 0;      ///< see ImageBatch
  bool row_per_class = false;   ///< the same
  int64_t assumed_objects = 0;  ///< the same; an image's further rows are dropped
};

/// That warning, for an image that may have more objects than `limit`.
Diagnostic capped_warning(const ImageFile& image, int64_t limit, std::string help);

/// Takes an image's index and its detections, best first, in the image's own pixels.
using TakeDetections = std::function<void(size_t, std::vector<Instance>)>;

/// What detects objects in images: weights in LibTorch, or an exported file in ONNX Runtime.
class Predictor {
 public:
  virtual ~Predictor() = default;

  virtual const ModelDescription& description() const = 0;
  /// Whether its detections are one for each object already, so that a row for each class cannot be had.
  virtual bool gives_one_row() const { return false; }
  /// Hands over each image once, in any order, with scores that the description's calibration has yet to change. Throws
  /// `stopped` when the observer asks.
  virtual void detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options,
                           const Observer& observer, const TakeDetections& take) const = 0;
  /// Throws `image-too-large` if the budget has no room to hold the whole image beside the model.
  virtual void require_room_for(const ImageFile& /*image*/) const {}
};

}  // namespace lanner
