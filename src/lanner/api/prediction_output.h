#pragma once

#include <optional>
#include <set>

#include "lanner/api/drafted_labels.h"
#include "lanner/api/predict.h"
#include "lanner/base/ownership.h"

namespace lanner {

/// What `predict` writes: predictions.json, the names of drawn copies, and labels.
class PredictionOutput {
 public:
  /// No drawn copy takes the name of one of `inputs`.
  PredictionOutput(const PredictOptions& options, const ModelDescription& model, const std::vector<fs::path>& inputs);

  /// `name` in the output folder with this suffix, and with a number if that is taken or is someone else's file.
  /// `unmarked` is what the first release would have drawn there had it found nothing.
  fs::path unused_name(const fs::path& name, std::string_view suffix,
                       const std::function<std::string()>& unmarked = {});
  /// Writes the image with its detections, under such a name.
  void add_picture(const fs::path& name, const ImageFile& image, const std::vector<Instance>& found);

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
  std::set<fs::path> unmarked_;  ///< the names, less their suffixes, of what the first release drew in the folder
  bool follows_first_release_;
  Diagnostic renamed_;
  OutputFile predictions_;
};

}  // namespace lanner
