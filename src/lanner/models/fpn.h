#pragma once

#include <vector>

#include "lanner/models/layers.h"
#include "lanner/ops/roi_align.h"

namespace lanner {

/// A feature pyramid network over a backbone's stages, from `first_level` to level 5.
class Fpn {
 public:
  /// `stage_channels` are those of levels 2 to 5.
  Fpn(Parameters& store, const std::vector<int64_t>& stage_channels, int first_level, int64_t channels);

  Pyramid operator()(std::vector<Tensor> stages, Kernels kernels) const;

 private:
  int first_level_;
  std::vector<Layer> laterals_;
  std::vector<Layer> outputs_;
};

/// The pyramid's levels, and one more made of every second cell of the last.
std::vector<Tensor> with_level_6(const Pyramid& pyramid);

}  // namespace lanner
