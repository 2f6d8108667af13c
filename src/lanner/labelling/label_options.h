#pragma once

#include "lanner/base/files.h"
#include "lanner/dataset/load_options.h"
#include "lanner/inference/plan.h"

namespace lanner {

struct LabelOptions {
  std::vector<fs::path> paths;  ///< pictures, videos, folders of them, datasets, and an audit's folder or file
  fs::path out;
  std::vector<std::string> class_names;  ///< to have from the start
  int port = 0;                          ///< 0 for the one that `out` had last, or else any that is free
  double final_seconds = 600;            ///< to train the final model
  std::optional<std::string> weights;    ///< of the quick model's frozen backbone: "dinov2", "none" or a file
  uint64_t seed = 0;
  LoadOptions load;
  Resources resources;
  fs::path program = "lanner";  ///< that trains the final model
};

}  // namespace lanner
