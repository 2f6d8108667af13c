#pragma once

#include "lanner/api/released.h"
#include "lanner/inference/predictor.h"

namespace lanner {

/// Predictions, gathered as a dataset for people to correct. Masks become outlines with few corners.
class DraftedLabels {
 public:
  /// Refuses a folder that is not new or empty, since it may hold corrections.
  DraftedLabels(std::string format, fs::path folder, const ModelDescription& model);
  DraftedLabels(const DraftedLabels&) = delete;
  DraftedLabels& operator=(const DraftedLabels&) = delete;
  ~DraftedLabels();

  /// A held image is saved as a JPEG file, under the last part of its name.
  void add_instances(const ImageFile& image, const std::vector<Instance>& found);
  void add(const ImageFile& image, const std::vector<Found>& found);  ///< see released.h
  void write(const Observer& observer) const;

 private:
  std::string format_;
  fs::path folder_;
  fs::path frames_;  ///< where held images wait
  Dataset dataset_;
};

}  // namespace lanner
