#pragma once

#include "lanner/geometry/tiles.h"
#include "lanner/inference/predictor.h"

namespace lanner {

/// Looks at a larger image in tiles, and once whole. With a side of 0 it is just the model, which must outlive it.
class TiledPredictor final : public Predictor {
 public:
  TiledPredictor(const Predictor& model, int side) : model_(model), side_(side) {}

  const ModelDescription& description() const override { return model_.description(); }
  bool gives_one_row() const override { return model_.gives_one_row(); }
  void detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options, const Observer& observer,
                   const TakeDetections& take) const override;

 private:
  std::vector<Instance> detect_in_tiles(const ImageFile& image, const PredictorOptions& options,
                                        const Observer& observer) const;

  const Predictor& model_;
  int side_;
};

}  // namespace lanner
