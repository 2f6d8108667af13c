#pragma once

#include <vector>

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/roi_align.h"

namespace lanner {

/// A backbone under a feature pyramid network, which has a level for each of its own from stride 2^`first_level` on.
class Fpn {
 public:
  Fpn(Parameters& store, std::unique_ptr<Backbone> backbone, int first_level, int64_t channels);

  const Backbone& backbone() const { return *backbone_; }
  Pyramid operator()(const ImageBatch& images, const Execution& execution) const;

 private:
  std::unique_ptr<Backbone> backbone_;
  int first_level_;
  std::vector<Layer> laterals_;
  std::vector<Layer> outputs_;
};

/// The pyramid's levels, and one more made of every second cell of the last.
std::vector<Tensor> with_level_6(const Pyramid& pyramid);

}  // namespace lanner
