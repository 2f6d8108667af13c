#pragma once

#include "lanner/dataset/tiling.h"
#include "lanner/recipe/starting_point.h"
#include "lanner/runs/dataset_record.h"

namespace lanner {

/// The checked data with its validation split, and the job that the options come to on it. Its parts refer to each
/// other.
class Preparation {
 public:
  /// What boxes get, where a mask model needs them outlined and the cache lacks their masks.
  enum class Outlines : uint8_t { made, guessed };

  /// `options` must outlive it. `on_checked` is called once the data has passed its check.
  Preparation(
      const TrainOptions& options, const Observer& observer, Outlines outlines,
      const std::function<void()>& on_checked = [] {});
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;

  /// Completes the job's recipe. A team's ranks call it together.
  void add_starting_weights(const Observer& observer);

  /// The checked data, whole where the job's is of tiles.
  const Dataset& dataset() const { return dataset_; }

  Job job;
  DatasetRecord record;  ///< of the labels as their files have them
  double outlining_seconds = 0;

 private:
  /// Gives the number of pictures whose masks are only guessed.
  int64_t outline_boxes(const TrainOptions& options, Outlines outlines, const Observer& observer);

  Dataset dataset_;
  std::optional<StartingPoint> start_;
  std::optional<TiledDataset> tiled_;
};

}  // namespace lanner
