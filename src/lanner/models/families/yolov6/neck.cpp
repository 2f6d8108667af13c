#include "lanner/models/families/yolov6/neck.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/ops/gradient.h"

namespace lanner::yolov6 {

Neck::Neck(Parameters& store, int64_t width) {
  constexpr int length = 4;
  for (int step = 0; step < 2; ++step) {
    const int64_t out = 4 * width >> step;
    const std::string name = fmt::format("neck.Bifusion{}.", step);
    descents_.push_back(
        {add_conv(store, fmt::format("neck.reduce_layer{}", step), step == 0 ? 4 * out : 2 * out, out, 1),
         {add_layer(store, name + "upsample.upsample_transpose", {out, out, 2, 2}),
          add_conv(store, name + "cv1", 2 * out, out, 1), add_conv(store, name + "cv2", out, out, 1),
          add_conv(store, name + "downsample", out, out, 3, 2), add_conv(store, name + "cv3", 3 * out, out, 1)},
         {store, fmt::format("neck.Rep_p{}", 4 - step), out, out, length}});
  }
  for (int step = 0; step < 2; ++step) {
    const int64_t in = 2 * width << step;
    ascents_.push_back({add_conv(store, fmt::format("neck.downsample{}", 2 - step), in, in, 3, 2),
                        {store, fmt::format("neck.Rep_n{}", 3 + step), 2 * in, 2 * in, length}});
  }
}

Tensor Neck::Fusion::operator()(const std::vector<Tensor>& levels, Pass pass) const {
  return joining(at::cat({transposed_conv2d(levels[0], upsampler.plain(), pass.kernels), of_same(levels[1], true, pass),
                          halving(of_finer(levels[2], true, pass), true, pass)},
                         1),
                 true, pass);
}

std::vector<Tensor> Neck::operator()(const std::vector<Tensor>& stages, Pass pass, Recompute recompute) const {
  const bool by_block = recompute >= Recompute::blocks;
  const auto run = [&](const Stack& stack, const Tensor& input) {
    return recomputed_if(
        recompute == Recompute::stages, [&stack, pass, by_block](const Tensor& x) { return stack(x, pass, by_block); },
        input);
  };
  std::vector<Tensor> reduced;
  Tensor x = stages[3];
  for (size_t step = 0; step < descents_.size(); ++step) {
    const Descent& descent = descents_[step];
    reduced.push_back(descent.reducer(x, true, pass));
    const std::vector levels{reduced.back(), stages[2 - step], stages[1 - step]};
    const auto fuse = [&descent, pass](const std::vector<Tensor>& inputs) { return descent.fusion(inputs, pass); };
    x = run(descent.stack, by_block ? recomputed(fuse, levels) : fuse(levels));
  }
  std::vector outputs{x};
  for (size_t step = 0; step < ascents_.size(); ++step) {
    const Ascent& ascent = ascents_[step];
    outputs.push_back(run(ascent.stack, at::cat({ascent.halving(outputs.back(), true, pass), reduced[1 - step]}, 1)));
  }
  return outputs;
}

}  // namespace lanner::yolov6
