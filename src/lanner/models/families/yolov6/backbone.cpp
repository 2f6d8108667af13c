#include "lanner/models/families/yolov6/backbone.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/max_pool2d.h>
#include <fmt/format.h>

#include <array>

#include "lanner/ops/gradient.h"

namespace lanner::yolov6 {

EfficientRep::EfficientRep(Parameters& store, int64_t width) : stem_(store, "backbone.stem", 3, width, 2) {
  for (const int length : {2, 4, 6, 2}) {
    const std::string name = fmt::format("backbone.ERBlock_{}", stages_.size() + 2);
    stages_.push_back({{store, name + ".0", width, 2 * width, 2}, {store, name + ".1", 2 * width, 2 * width, length}});
    width *= 2;
    levels_.push_back({width, 4 << levels_.size()});
  }
  const int64_t half = width / 2;
  const std::array<std::array<int64_t, 3>, 7> shapes{{{width, half, 1},
                                                      {width, half, 1},
                                                      {half, half, 3},
                                                      {half, half, 1},
                                                      {4 * half, half, 1},
                                                      {half, half, 3},
                                                      {width, width, 1}}};
  for (const auto& [in, out, kernel] : shapes) {
    pooling_.push_back(
        add_conv(store, fmt::format("backbone.ERBlock_5.2.cspsppf.cv{}", pooling_.size() + 1), in, out, kernel));
  }
}

Tensor EfficientRep::pool(const Tensor& input, Pass pass) const {
  const auto cv = [&](size_t number, const Tensor& x) { return pooling_[number - 1](x, true, pass); };
  std::vector pooled{cv(4, cv(3, cv(1, input)))};
  for (int i = 0; i < 3; ++i) pooled.push_back(at::max_pool2d(pooled.back(), 5, 1, 2));
  return cv(7, at::cat({cv(2, input), cv(6, cv(5, at::cat(pooled, 1)))}, 1));
}

std::vector<Tensor> EfficientRep::features(const ImageBatch& images, const Execution& execution,
                                           int64_t norm_group) const {
  const Pass pass{execution.kernels, norm_group, execution.precision};
  const Recompute recompute = execution.recompute;
  const auto block = [pass](const Rep& rep) { return [&rep, pass](const Tensor& x) { return rep(x, pass); }; };
  Tensor x = recomputed_if(recompute != Recompute::none, block(stem_),
                           scaled_pixels(images, scaling(), pass.kernels).to(scalar_type_of(pass.precision)));
  std::vector<Tensor> outputs;
  for (const Stage& stage : stages_) {
    const bool by_block = recompute >= (outputs.size() < 2 ? Recompute::early : Recompute::blocks);
    const auto run = [&stage, block, pass, by_block](const Tensor& input) {
      return stage.stack(recomputed_if(by_block, block(stage.halving), input), pass, by_block);
    };
    outputs.push_back(x = recomputed_if(recompute == Recompute::stages, run, x));
  }
  outputs.back() =
      recomputed_if(recompute >= Recompute::blocks, [this, pass](const Tensor& input) { return pool(input, pass); }, x);
  return outputs;
}

}  // namespace lanner::yolov6
