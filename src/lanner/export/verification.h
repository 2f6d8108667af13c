#pragma once

#include <span>

#include "lanner/export/exported_model.h"

namespace lanner {

/// How an exported file compares with its model. The gaps are the greatest among detections that both give.
struct Agreement {
  int64_t images = 0;
  int64_t detections = 0;  ///< the model's and the file's together
  int64_t unmatched = 0;   ///< of those, with no twin in the other, and no tie to explain it
  double box_gap = 0;      ///< in the pixels that the network sees
  double score_gap = 0;
  double mask_gap = 0;      ///< the mean over a mask's probabilities
  int64_t crowded_out = 0;  ///< the model's, above its threshold, for which a fixed file has too few candidates

  /// Rounding may flip a suppression now and then.
  bool holds() const { return unmatched * 10 <= detections; }
};

/// The median time that the file takes for an image of 4:3, without decoding it.
double image_seconds(const ExportedModel& file, const ExportForm& form);

/// Runs both on the images, on the first one turned, and on a blank one. With no images, on a drawing.
Agreement verify_export(const ExportedModel& file, const Detector& model, const ModelDescription& description,
                        const ExportForm& form, std::span<const ImageFile> images, const Observer& observer = {});

}  // namespace lanner
