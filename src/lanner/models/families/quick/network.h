#pragma once

#include "lanner/models/layers/dense.h"
#include "lanner/models/layers/layers.h"

namespace lanner::quick {

constexpr int level_count = 3;

/// Where objects cross, a box does not say which of them is meant. Each cell then also predicts a sketch of its object:
/// a coarse mask within the box.
constexpr int sketch_side = 7;
constexpr int sketch_cells = sketch_side * sketch_side;

constexpr int64_t fine_width = 16;

/// A convolution and its BatchNorm, among the head's tensors.
BatchNormConv head_unit(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel = 3,
                        int64_t stride = 1);

/// Each cell repeated 2x2, and cut to the size of a finer map, whose sides may be odd.
Tensor doubled(const Tensor& map, const Tensor& finer);

/// RoIAlign on one map of stride 2^level. boxes: finite [N, R, 4] -> [N x R, C, bins, bins].
Tensor pooled(const Tensor& map, int level, const Tensor& boxes, int64_t bins, Kernels kernels);

/// What a body gives the head, by stride.
struct HeadInputs {
  Tensor fine;                 ///< stride 4, with fine_width channels; only masks need it
  Tensor at_8;                 ///< half the head's width
  Tensor at_16;                ///< the head's width
  Tensor at_32;                ///< the same; it may be undefined
  std::vector<Tensor> stages;  ///< for the body's own use
};

/// What the refiner and the heads of masks and keypoints pool from.
struct Maps {
  Tensor fine;    ///< stride 4
  Tensor coarse;  ///< stride 8
  Tensor edges;   ///< stride 8, where the refiner searches for edges
  Tensor middle;  ///< stride 16
};

struct DenseOutputs {
  Tensor logits;     ///< [N, cells, classes], over strides 8, 16 and 32
  Tensor distances;  ///< [N, cells, 4]: to the sides of a box, in strides
  Maps maps;
  Tensor sketches;  ///< logits [N, cells, sketch_cells], where objects cross
  Tensor codes;     ///< [N, cells, code_size], for oriented boxes
};

/// Joins a body's maps, and predicts a box at every cell of three grids.
class DenseHead {
 public:
  DenseHead(Parameters& store, int64_t width, int64_t classes, bool crossing, bool edges, bool oriented);

  DenseOutputs operator()(const HeadInputs& inputs, Pass pass) const;

 private:
  struct Level {
    BatchNormConv tower;
    Layer classes;
    Layer sides;
  };

  /// Halves a map and mixes it. The way back adds a coarser map to the first, and mixes that.
  struct Descent {
    BatchNormConv down, mix, back;
  };

  BatchNormConv mix_16_, mix_8_;
  std::vector<Descent> descents_;  ///< to strides 32 and 64; the second only lets cells see across large objects
  Layer up_8_;
  std::optional<Layer> edges_;
  std::vector<Level> levels_;
  std::vector<Layer> sketches_, codes_;  ///< one for each level, or none
};

/// Looks at each box again, moves its sides, and judges how well it fits. It knows no classes.
/// With `edges`, a side moves to where a strip along it shows the object's edge.
class Refiner {
 public:
  Refiner(Parameters& store, int64_t width, bool edges, bool oriented);

  /// boxes: finite [N, R, 4], or with angles -> better ones, and the logits of their quality, [N, R]. It sees an
  /// oriented box in that box's own frame, and turns it too.
  std::pair<Tensor, Tensor> operator()(const Maps& maps, const Tensor& boxes, const Execution& execution) const;

 private:
  struct Hidden {
    Layer layer;
    Layer norm;
  };

  std::vector<Hidden> hidden_;
  std::optional<Layer> profiles_;
  Layer output_;
  std::optional<Layer> from_codes_, turn_;
};

/// Draws the object in a box. It knows no classes.
class MaskHead {
 public:
  static constexpr int side = 28;

  MaskHead(Parameters& store, int64_t width, bool crossing);

  /// boxes: finite [N, R, 4] -> float logits [N x R, side, side]. sketches: [N x R, sketch_cells] in 0..1, where
  /// objects cross.
  Tensor operator()(const Maps& maps, const Tensor& boxes, const Tensor& sketches, Kernels kernels) const;

 private:
  std::vector<Layer> tower_;
  Layer up_;
  Layer detail_;
  Layer output_;
  const Parameter* sketch_gains_ = nullptr;  ///< for each pooled channel
};

}  // namespace lanner::quick
