#pragma once

#include <list>
#include <map>

#include "lanner/inference/predictor.h"

namespace lanner {

/// Detections as labels for a person to edit: masks become outlines with few corners.
std::vector<Instance> drafted_objects(const std::vector<Instance>& found, Size image);

/// Predictions, gathered as a dataset for people to correct. Masks become outlines with few corners.
class DraftedLabels {
 public:
  /// Refuses a folder that is not new or empty, since it may hold corrections. With `most_images`, it keeps only
  /// so many: those with the most doubt, and of equal ones the first.
  DraftedLabels(std::string format, fs::path folder, const ModelDescription& model, size_t most_images = 0);
  DraftedLabels(const DraftedLabels&) = delete;
  DraftedLabels& operator=(const DraftedLabels&) = delete;
  ~DraftedLabels();

  /// A held image is saved as a JPEG file, under the last part of its name.
  void add(const ImageFile& image, const std::vector<Instance>& found, double doubt = 0);
  void write(const Observer& observer) const;

 private:
  /// False if the batch is full of images with at least this much doubt.
  bool make_room(double doubt);

  std::string format_;
  fs::path folder_;
  fs::path frames_;  ///< where held images wait
  Dataset dataset_;  ///< without its images
  size_t most_images_;
  std::list<LabelledImage> images_;
  std::multimap<double, std::list<LabelledImage>::const_iterator, std::greater<>> by_doubt_;
};

}  // namespace lanner
