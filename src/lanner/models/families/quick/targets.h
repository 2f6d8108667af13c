#pragma once

#include <array>

#include "lanner/models/families/quick/network.h"

namespace lanner::quick {

/// How many boxes of each image the refiner, the mask head and the point head learn from in a step.
constexpr int64_t refined_boxes = 24;
constexpr int64_t masked_boxes = 4;
constexpr int64_t posed_boxes = 2;

/// What fills a row that has no weight.
constexpr Box spare_box{0, 0, 8, 8};

/// A box as angles.h has them. Its angle is 0 unless the model is oriented.
struct Region {
  Box box;
  float radians = 0;
};

float iou(const Region& a, const Region& b);
/// [regions, 4], or with `angles` [regions, 5].
Tensor upload_regions(std::span<const Region> regions, bool angles, Device device);

struct QuickTargets : Targets {
  Scene scene;
  bool oriented = false;
  std::vector<Region> regions;                ///< of its objects
  std::vector<std::pair<Box, size_t>> poses;  ///< posed_boxes boxes and their objects, or none if no object has points
  std::vector<int64_t> background;            ///< see background_labels
  std::vector<Box> mask_boxes;                ///< masked_boxes of them, or none if no object has a mask
  std::vector<float> masks;                   ///< the share of the object in each cell of each of those
  std::vector<size_t> mask_objects;           ///< whose those are
  /// These two only where objects cross. Each object's sketch; and for each cell, the one object whose mask is there,
  /// which alone may take the cell, or else -1.
  std::vector<std::array<float, sketch_cells>> sketches;
  std::vector<int> owners;
};

std::unique_ptr<QuickTargets> targets_of(const Scene& scene, Task task, bool crossing = false);

/// Each side moves by about this share of the box's size.
Box shaken(const Box& box, double share, Random& random);

constexpr size_t cells_per_object = 10;
constexpr double trial_shake = 0.08;
constexpr double trial_turn = 0.15;  ///< the most that a shaken trial turns, in radians
constexpr double least_overlap_to_move = 0.3;

/// A cell that is to predict an object.
struct Positive {
  int64_t cell = 0;
  size_t object = 0;
  float quality = 0;  ///< the score that it should have, and its weight in the box's loss
  Region box;         ///< as it predicts it
};

/// Task-aligned assignment: each object takes the cells in it whose score and box fit it best. They come in the order
/// of the cells. predictions: a row for each cell, with its box and then its logits.
std::vector<Positive> assign_cells(const QuickTargets& targets, std::span<const float> predictions);

/// A box that the refiner learns from.
struct Trial {
  Region box{spare_box};
  Region wanted{{-1e4, -1e4, -9e3, -9e3}};  ///< out of every box's reach, where there is no object
  float move_weight = 0;
  float judgement_weight = 0;
};

/// refined_boxes of them. Two thirds are drawn among the positives, by their quality, and half of those are shaken.
/// The rest are drawn among all cells by their score, so that it learns to reject false alarms.
std::vector<Trial> draw_for_refiner(const QuickTargets& targets, std::span<const float> predictions,
                                    std::span<const Positive> positives);

}  // namespace lanner::quick
