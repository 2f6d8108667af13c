#pragma once

#include "lanner/dataset/tiling.h"
#include "lanner/recipe/starting_point.h"
#include "lanner/runs/dataset_record.h"

namespace lanner {

/// The checked data with its validation split, and the job that the options come to on it. Its parts refer to each
/// other.
class Preparation {
 public:
  /// `options` must outlive it. `on_checked` is called once the data has passed its check.
  Preparation(const TrainOptions& options, const Observer& observer, const std::function<void()>& on_checked = [] {});
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;

  /// Completes the job's recipe. A team's ranks call it together.
  void add_starting_weights(const Observer& observer);

  /// The checked data, whole where the job's is of tiles.
  const Dataset& dataset() const { return dataset_; }

  Job job;
  DatasetRecord record;

 private:
  Dataset dataset_;
  std::optional<StartingPoint> start_;
  std::optional<TiledDataset> tiled_;
};

}  // namespace lanner
