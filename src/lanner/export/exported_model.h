#pragma once

#include <opencv2/core/mat.hpp>

#include <memory>

#include "lanner/export/exporter.h"
#include "lanner/inference/predictor.h"

namespace lanner {

class Detector;

namespace exporting {
class Session;
struct Rows;
}  // namespace exporting

/// A file that Lanner wrote, used as its profile's clients use it. With 0 threads it takes every core.
class ExportedModel final : public Predictor {
 public:
  ExportedModel(std::string_view bytes, const fs::path& file, int threads);
  ~ExportedModel() override;

  const ModelDescription& description() const override { return description_; }
  bool gives_one_row() const override { return gives_one_row_; }
  void detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options, const Observer& observer,
                   const TakeDetections& take) const override;

  /// The size to which a client brings an image. For the standard profile, that is its own.
  Size client_size(Size image) const;
  /// Of up to a batch of 8-bit RGB pictures, in one run, in their own pixels. They fit the file's canvas if it has one.
  /// Labels are class indices.
  std::vector<exporting::Rows> rows_in_each(std::span<const cv::Mat> pictures,
                                            const PredictorOptions& options = {}) const;

 private:
  std::vector<Instance> found_in(const exporting::Rows& rows, const cv::Mat& picture, Size image,
                                 const PredictorOptions& options) const;

  void warn_if_full(const exporting::Rows& rows, const ImageFile& image, const Observer& observer) const;

  std::unique_ptr<exporting::Session> session_;
  ModelDescription description_;
  ExportForm form_;
  bool gives_one_row_ = false;
  std::unique_ptr<Detector> chooser_;  ///< without weights: it finishes a raw file's work
};

}  // namespace lanner
