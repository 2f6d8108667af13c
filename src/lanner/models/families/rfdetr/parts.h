#pragma once

#include <string>
#include <vector>

#include "lanner/models/layers/layers.h"

// What RF-DETR's encoder, decoder and mask head share. Their activations are rows of channels.
namespace lanner::rfdetr {

constexpr int64_t width = 256;
/// Training runs this many groups of queries, each matched to all the objects. Prediction runs the first.
constexpr int64_t group_count = 13;

/// What tells the models apart.
struct Variant {
  std::string_view name;
  Task task = Task::boxes;
  int side = 0;
  int patch = 0;
  int windows = 0;  ///< along each side
  int layers = 0;   ///< of the decoder
  int queries = 0;  ///< in a group
};

constexpr std::array<Variant, 4> variants{{{"rf-detr-nano", Task::boxes, 384, 16, 2, 2, 300},
                                           {"rf-detr-small", Task::boxes, 512, 16, 2, 3, 300},
                                           {"rf-detr-seg-nano", Task::masks, 312, 12, 1, 4, 100},
                                           {"rf-detr-seg-small", Task::masks, 384, 12, 2, 4, 100}}};

/// A fully connected layer, in the execution's precision.
Tensor project(const Tensor& rows, const Fused& layer, const Execution& execution);

/// The same in fp32, for what scores and places are made of.
Tensor project_exactly(const Tensor& rows, const Fused& layer, const Execution& execution);

/// Float. The convolutional parts have an epsilon of 1e-6.
Tensor normalised(const Tensor& rows, const Layer& norm, double epsilon = 1e-5);

/// Fully connected layers named NAME.layers.0 and so on, with ReLU between them. It runs in fp32.
class Mlp {
 public:
  /// With `from_zero`, it starts by giving zeros.
  Mlp(Parameters& store, const std::string& name, const std::vector<int64_t>& widths, bool from_zero);

  Tensor operator()(Tensor rows, const Execution& execution) const;
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
};

/// Boxes here are a centre and two sides, as shares of the canvas: [..., 4]. This gives x1 y1 x2 y2.
Tensor corners_of(const Tensor& boxes);

}  // namespace lanner::rfdetr
