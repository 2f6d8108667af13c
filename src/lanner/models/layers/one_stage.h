#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/detector.h"

namespace lanner {

/// What a one-stage model says at every cell of its grids. A family leaves out what it does not have.
struct CellPredictions {
  Tensor scores;         ///< [N, cells, classes]
  Tensor boxes;          ///< [N, cells, 4], in canvas pixels
  Tensor mask_rows;      ///< [N, cells, D]: what draws each cell's mask
  Tensor mask_features;  ///< [N, C, h, w]: what it is drawn from
};

constexpr std::array<std::pair<const char*, Tensor CellPredictions::*>, 4> cell_fields{
    {{"scores", &CellPredictions::scores},
     {"boxes", &CellPredictions::boxes},
     {"mask_rows", &CellPredictions::mask_rows},
     {"mask_features", &CellPredictions::mask_features}}};

/// A network of convolutions, then a choice among its cells. A raw export is the network alone.
class OneStage : public Detector {
 public:
  virtual PixelScaling pixel_scaling() const = 0;
  virtual CellPredictions predict(const ImageBatch& images, const Execution& execution) const = 0;
  /// Reads no weights.
  virtual Detections choose(const CellPredictions& cells, const ImageBatch& images,
                            const Execution& execution) const = 0;

  Detections detect(const ImageBatch& images, const Execution& execution) const final {
    const at::NoGradGuard no_gradient;
    return choose(predict(images, execution), images, execution);
  }
};

}  // namespace lanner
