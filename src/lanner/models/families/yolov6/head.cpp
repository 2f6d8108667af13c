#include "lanner/models/families/yolov6/head.h"

#include <ATen/ops/silu.h>
#include <fmt/format.h>

#include "lanner/models/layers/dense.h"
#include "lanner/ops/gradient.h"

namespace lanner::yolov6 {

Head::Head(Parameters& store, int64_t width, int64_t classes) {
  for (int level = 0; level < 3; ++level) {
    const int64_t channels = 2 * width << level;
    const auto name = [&](const char* kind) { return fmt::format("detect.{}.{}", kind, level); };
    levels_.push_back({add_conv(store, name("stems"), channels, channels, 1),
                       {add_conv(store, name("cls_convs"), channels, channels, 3),
                        add_class_layer(store, name("cls_preds"), {classes, channels, 1, 1}, 0)},
                       {add_conv(store, name("reg_convs"), channels, channels, 3),
                        add_layer(store, name("reg_preds"), {4, channels, 1, 1})}});
    const Layer& box = levels_.back().box.output;
    box.weight->deviation = 0;
    box.bias->mean = 1;
  }
}

Head::Outputs Head::operator()(const std::vector<Tensor>& maps, Pass pass, Recompute recompute) const {
  std::vector<Tensor> logits, distances;
  for (size_t i = 0; i < levels_.size(); ++i) {
    const Tensor shared = at::silu(levels_[i].stem(maps[i], false, pass));
    const auto run = [&](const Branch& branch) {
      const auto both = [&branch, pass](const Tensor& x) {
        return conv2d(at::silu(branch.hidden(x, false, pass)), branch.output.plain(), 1, pass.kernels);
      };
      return recomputed_if(recompute >= Recompute::blocks, both, shared);
    };
    logits.push_back(run(levels_[i].classes));
    distances.push_back(run(levels_[i].box));
  }
  return {by_cell(logits), by_cell(distances)};
}

}  // namespace lanner::yolov6
