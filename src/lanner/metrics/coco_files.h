#pragma once

#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/metrics/overlaps.h"

namespace lanner {

/// A ground-truth file and a results file, joined by their ids. Images and classes are numbered in the order of their
/// ids, which is how pycocotools breaks ties.
struct CocoPair {
  std::vector<std::string> class_names;
  int64_t images = 0;
  std::vector<TruthObject> truth;
  std::vector<ScoredObject> detections;
  Diagnostics warnings;
  /// The objects by image, in place of `truth`, where a finer shape is read.
  std::vector<std::vector<ShapedTruth>> truth_shapes;
  Skeletons skeletons;  ///< where keypoints are read
};

/// Takes boxes as they are written: unlike the dataset readers, it opens no image, and clips and drops no box.
CocoPair read_coco_pair(const fs::path& truth_file, const fs::path& results_file);

/// The same with the task's finer shape. Each detection's goes into `evaluation` as it is read, and is not kept.
CocoPair read_coco_shapes(const fs::path& truth_file, const fs::path& results_file, Task task,
                          ShapeOverlaps& evaluation);

}  // namespace lanner
