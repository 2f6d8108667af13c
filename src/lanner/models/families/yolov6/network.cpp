#include "lanner/models/families/yolov6/network.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/silu.h>
#include <fmt/format.h>

#include <array>

#include "lanner/models/layers/dense.h"
#include "lanner/ops/deployed_weights.h"
#include "lanner/ops/gradient.h"

namespace lanner::yolov6 {
namespace {

constexpr double norm_epsilon = 1e-3;

BatchNormConv conv_under(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                         int64_t stride) {
  const double deviation = 1 / std::sqrt(3 * static_cast<double>(in * kernel * kernel));
  return {store,
          {.conv_name = name + ".conv",
           .norm_name = name + ".bn",
           .in = in,
           .out = out,
           .kernel = kernel,
           .stride = stride,
           .deviation = deviation},
          norm_epsilon};
}

}  // namespace

BatchNormConv add_conv(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                       int64_t stride) {
  return conv_under(store, name + ".block", in, out, kernel, stride);
}

Rep::Rep(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t stride)
    : stride_(stride),
      wide_(conv_under(store, name + ".rbr_dense", in, out, 3, stride)),
      narrow_(conv_under(store, name + ".rbr_1x1", in, out, 1, stride)) {
  if (in == out && stride == 1) identity_.emplace(store, name + ".rbr_identity", out, norm_epsilon);
}

Fused Rep::folded() const {
  const Fused wide = wide_.folded();
  Fused centre = narrow_.folded();
  if (identity_) {
    const Fused own =
        identity_->folded_into(at::eye(centre.weight.size(0), centre.weight.options()).view_as(centre.weight));
    centre = {.weight = centre.weight + own.weight, .bias = centre.bias + own.bias};
  }
  return {.weight = wide.weight + at::constant_pad_nd(centre.weight, {1, 1, 1, 1}),
          .bias = wide.bias + centre.bias,
          .relu = true};
}

Tensor Rep::operator()(const Tensor& input, Pass pass) const {
  if (!pass.trains()) return conv2d(input, folded_once(this, [&] { return folded(); }), stride_, pass.kernels);
  std::vector branches{wide_.branch(input, pass.kernels), narrow_.branch(input, pass.kernels)};
  if (identity_) branches.push_back(identity_->over(input));
  return batch_norm_sum(branches, {pass.norm_group, norm_epsilon, true}, pass.kernels);
}

Stack::Stack(Parameters& store, const std::string& name, int64_t in, int64_t out, int length) {
  blocks_.emplace_back(store, name + ".conv1", in, out, 1);
  for (int i = 0; i + 1 < length; ++i) blocks_.emplace_back(store, fmt::format("{}.block.{}", name, i), out, out, 1);
}

Tensor Stack::operator()(Tensor input, Pass pass, bool by_block) const {
  for (const Rep& block : blocks_) {
    input = recomputed_if(by_block, [&block, pass](const Tensor& x) { return block(x, pass); }, input);
  }
  return input;
}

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
