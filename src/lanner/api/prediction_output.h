#pragma once

#include <optional>
#include <set>

#include "lanner/api/drafted_labels.h"
#include "lanner/api/predict.h"

namespace lanner {

/// What `predict` writes: predictions.json, the names of drawn copies, and labels.
class PredictionOutput {
 public:
  /// No drawn copy takes the name of one of `inputs`.
  PredictionOutput(const PredictOptions& options, const ModelDescription& model, const std::vector<fs::path>& inputs);

  /// `name` in the output folder with this suffix, and with a number if that is taken.
  fs::path unused_name(const fs::path& name, std::string_view suffix);

  /// `source` has the keys that say where the image is from.
  void add_instances(const Json& source, const ImageFile& image, const std::vector<Instance>& found);
  /// The image with its detections, reduced if it is large.
  cv::Mat picture_with(const ImageFile& image, const std::vector<Instance>& found) const;

  void commit(const Observer& observer);

  // See released.h.
  void add(const Json& source, const ImageFile& image, const std::vector<Found>& found);
  cv::Mat drawn(const ImageFile& image, const std::vector<Found>& found) const;

  PredictReport report;

 private:
  const ModelDescription& model_;
  fs::path folder_;
  std::set<fs::path> taken_;
  std::optional<DraftedLabels> labels_;
  AtomicFile predictions_;
};

}  // namespace lanner
