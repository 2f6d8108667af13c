#pragma once

#include <span>
#include <vector>

#include "lanner/geometry/affine.h"
#include "lanner/models/backbones/backbone.h"
#include "lanner/models/layers/row_limit.h"

// What the one-stage families share: heads that predict at every cell of a few grids.
namespace lanner {

/// A cell's label is a class index, or one of these.
constexpr int64_t background_label = -1;
constexpr int64_t ignored_label = -2;

/// Cells are numbered by (grid, y, x).
struct CellGrid {
  Size cells;
  Point stride;
  int64_t first = 0;

  int64_t end() const { return first + pixel_count(cells); }
  int64_t number(int64_t x, int64_t y) const { return first + y * cells.width + x; }
  Point centre(int64_t x, int64_t y) const {
    return {(static_cast<double>(x) + 0.5) * stride.x, (static_cast<double>(y) + 0.5) * stride.y};
  }
};

/// The grids of strides 8, 16 and so on.
std::vector<CellGrid> pyramid_grids(Size canvas, int count);

/// Each cell's centre and stride: [cells, 3].
Tensor cell_table(std::span<const CellGrid> grids, Device device);

/// Background for every cell, except that those with their centre in a crowd region are ignored.
std::vector<int64_t> background_labels(std::span<const CellGrid> grids, const Scene& scene);

/// An object's middle: its mask's centroid, or without a mask, its box's centre.
Point middle_of(const Scene& scene, size_t object);

/// Each grid's [N, C, H, W] -> float [N, cells, C].
Tensor by_cell(const std::vector<Tensor>& maps);

/// labels: int64 [N, cells] -> float [N, cells, classes].
Tensor one_hot(const Tensor& labels, int64_t classes);

/// The summed focal loss, with alpha 0.25 and gamma 2. logits: [N, cells, classes]; labels: int64 [N, cells].
Tensor focal_loss(const Tensor& logits, const Tensor& labels);

/// The best `count` pairs of a cell and a class in each image, or all if there are fewer. Each is [N, count].
struct Candidates {
  Tensor scores;
  Tensor cells;
  Tensor class_indices;
  bool are_all = false;

  /// For `Limited`, where a candidate's final score is at most its own.
  std::function<Tensor()> cutoff() const {
    if (are_all) return {};
    return [all = scores] { return all.select(1, -1); };
  }
};

Candidates best_candidates(const Tensor& scores, int64_t count, const Execution& execution);

/// Boxes from rows of a cell_table, [..., 3], and distances to the four sides in strides, [..., 4].
Tensor boxes_around(const Tensor& cells, const Tensor& distances);

/// boxes: [N, M, 4], cut to each image's extent.
Tensor clip_boxes(const Tensor& boxes, const Tensor& extents);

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
    const CellPredictions cells = predict(images, execution);
    for (const Tensor& values : {cells.scores, cells.boxes, cells.mask_features}) {
      if (values.defined()) images.watch(values);
    }
    return choose(cells, images, execution);
  }
};

}  // namespace lanner
