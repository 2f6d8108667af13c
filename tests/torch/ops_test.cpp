#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "lanner/base/random.h"
#include "lanner/kernels/conv.h"
#include "lanner/kernels/norms.h"
#include "lanner/kernels/pooling.h"
#include "lanner/ops/conv.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/norms.h"
#include "lanner/ops/resample.h"
#include "lanner/ops/roi_align.h"
#include "support.h"

namespace lanner {
namespace {

Tensor leaf(at::IntArrayRef shape) { return dense(at::randn(shape)).requires_grad_(); }

/// The output, then each input's gradient under a fixed output gradient.
std::vector<Tensor> differentiate(const std::vector<Tensor>& inputs, const std::function<Tensor()>& function) {
  for (const Tensor& input : inputs) input.mutable_grad().reset();
  std::vector<Tensor> results{function()};
  results[0].backward(at::empty(results[0].sizes()).fill_(1).cumsum(1).cumsum(0).sin());
  for (const Tensor& input : inputs) results.push_back(input.grad());
  return results;
}

void expect_twins(const std::vector<Tensor>& inputs, const std::function<Tensor(Kernels)>& function) {
  const auto plain = differentiate(inputs, [&] { return function(Kernels::reference); });
  const auto tuned = differentiate(inputs, [&] { return function(Kernels::tuned); });
  for (size_t i = 0; i < plain.size(); ++i) EXPECT_LT(relative_error(tuned[i], plain[i]), 3e-5) << "result " << i;
}

/// Runs one algorithm three ways, and compares each with ATen.
void check_algorithm(const kernels::ConvAlgorithm& algorithm, kernels::Convolution conv) {
  const kernels::ImageShape in = conv.input;
  SCOPED_TRACE(fmt::format("{}: {}x{}x{}x{} > {}, kernel {}, stride {}", conv.simd->name, in.batch, in.height, in.width,
                           in.channels, conv.out_channels, conv.kernel, conv.stride));
  const Tensor x = leaf({in.batch, in.channels, in.height, in.width});
  const Tensor weight = leaf({conv.out_channels, conv.is_depthwise ? 1 : in.channels, conv.kernel, conv.kernel});
  const Fused layer{weight, at::randn({conv.out_channels}), at::randn({conv.out_channels}),
                    empty_image(conv.output()).normal_()};
  const Tensor expected = conv2d(x, layer, conv.stride, Kernels::reference);
  const Tensor gradient = empty_image(conv.output()).normal_();
  expected.backward(gradient);

  conv.weight = floats_of(weight);
  conv.scale = floats_of(layer.scale);
  const auto run = [&](int threads) {
    at::set_num_threads(threads);
    const std::array results{empty_image(conv.output()).fill_(NAN), empty_image(in).fill_(NAN),
                             weight.detach().clone()};
    algorithm.forward(conv, floats_of(x), {floats_of(layer.bias), floats_of(layer.residual), true},
                      floats_of(results[0]));
    algorithm.input_gradient(conv, floats_of(gradient), floats_of(results[1]));
    algorithm.add_weight_gradient(conv, floats_of(x), floats_of(gradient), floats_of(results[2]));
    return results;
  };
  const auto alone = run(1);
  const auto results = run(2);
  EXPECT_LT(relative_error(results[0], expected.relu()), 2e-5);
  EXPECT_LT(relative_error(results[1], x.grad()), 2e-5);
  EXPECT_LT(relative_error(results[2], weight + weight.grad()), 2e-5);
  for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(alone[i].equal(results[i])) << "threads changed result " << i;
}

TEST(Conv, EveryAlgorithmAndInstructionSetAgreesWithAten) {
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    Random random(0, 0, "shapes");
    for (int round = 0; round < 40; ++round) {
      const auto up_to = [&](int64_t most) { return 1 + random.below(most); };
      const int64_t side = round % 2 == 0 ? 7 : 40;
      const int64_t wide = round % 8 < 2 ? 20 : 4;
      kernels::Convolution conv{{up_to(3), up_to(side), up_to(side), up_to(16 * wide)},
                                up_to(16 * wide),
                                2 * up_to(wide > 4 ? 2 : 4) - 1,
                                up_to(2)};
      conv.simd = simd;
      check_algorithm(kernels::direct_algorithm, conv);
      conv.input.channels = 16 * up_to(wide);
      conv.out_channels = 16 * up_to(wide);
      conv.kernel = 3;
      conv.stride = 1;
      check_algorithm(kernels::winograd_algorithm, conv);
      conv.out_channels = conv.input.channels;
      conv.kernel = 1 + 2 * up_to(2);
      conv.stride = up_to(2);
      conv.is_depthwise = true;
      check_algorithm(kernels::depthwise_algorithm, conv);
    }
  }
}

TEST(Conv, WideImagesOfFewChannelsAgreeWithAten) {
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    for (const auto& [in, kernel, stride] : {std::array<int64_t, 3>{3, 7, 2}, {3, 3, 2}, {19, 3, 1}, {32, 5, 2}})
      check_algorithm(kernels::direct_algorithm, {{2, 21, 77, in}, 40, kernel, stride, nullptr, nullptr, simd});
  }
}

TEST(Conv, WinogradsWeightGradientOverSlicesOfTilesAgreesWithAten) {
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    check_algorithm(kernels::winograd_algorithm,
                    {.input = {3, 75, 81, 48}, .out_channels = 80, .kernel = 3, .simd = simd});
  }
}

TEST(Conv, FusedLayersAgreeThroughAutograd) {
  const Tensor x = leaf({2, 32, 14, 18});
  for (const int64_t stride : {1, 2}) {
    const Fused layer{leaf({48, 32, 3, 3}), at::randn({48}), leaf({48}), leaf({2, 48, 14 / stride, 18 / stride}), true};
    expect_twins({x, layer.weight, layer.bias, layer.residual},
                 [&](Kernels kernels) { return conv2d(x, layer, stride, kernels); });
  }
  const Fused layer{leaf({21, 32, 14, 18}), {}, leaf({21}), {}, true};
  expect_twins({x, layer.weight, layer.bias}, [&](Kernels kernels) { return linear(x, layer, kernels); });
}

TEST(GroupNorm, AgreesWithAten) {
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{3, 64, 17, 13}, {1, 512, 2, 1}}) {
    const Tensor x = leaf(shape);
    Fused layer{leaf({shape[1]}), {}, leaf({shape[1]})};
    const auto norm = [&](Kernels kernels) { return group_norm(3 * x + 2, layer, kernels); };
    expect_twins({x, layer.weight, layer.bias}, norm);
    layer.residual = leaf(shape);
    layer.relu = true;
    expect_twins({x, layer.weight, layer.bias, layer.residual}, norm);
  }
}

TEST(Conv, NanIsNotHiddenByReluOrPooling) {
  const Tensor x = dense(at::randn({1, 32, 16, 16}));
  x[0][3][5][5] = NAN;
  const Tensor y = conv2d(x, {.weight = dense(at::randn({32, 32, 3, 3})), .relu = true}, 1, Kernels::tuned);
  EXPECT_TRUE(max_pool(y, Kernels::tuned).isnan().any().item<bool>());
}

TEST(Pooling, EveryInstructionSetAgreesWithAten) {
  const Tensor x = leaf({2, 48, 9, 12});
  const Tensor boxes = at::rand({2, 30, 2, 2}).mul(60).sub(8).cumsum(2).flatten(2);  // many reach outside
  const Tensor levels = at::zeros({2, 30}, at::kLong);
  const Tensor expected = roi_align({{x}, 2}, boxes, levels, 7, Kernels::reference);
  const Tensor gradient = dense(at::randn(expected.sizes()));
  expected.backward(gradient);
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    const Tensor pooled = empty_image({2, 5, 6, 48});
    kernels::max_pool(shape_of(x), floats_of(x), floats_of(pooled), *simd);
    EXPECT_TRUE(pooled.equal(max_pool(x.detach(), Kernels::reference)));

    kernels::Level level{shape_of(x), floats_of(x), 0.25};
    const kernels::RoiSampling sampling{{&level, 1}, values_of<float>(boxes), values_of<int64_t>(levels), 7, simd};
    const Tensor aligned = empty_image(shape_of(expected));
    kernels::roi_align(sampling, floats_of(aligned));
    EXPECT_LT(relative_error(aligned, expected), 1e-5);
    const Tensor scattered = empty_image(level.shape).zero_();
    level.data = floats_of(scattered);
    kernels::add_roi_align_gradient(sampling, floats_of(gradient));
    EXPECT_LT(relative_error(scattered, x.grad()), 1e-5);
  }
}

TEST(Pooling, RoiAlignAgreesAcrossAPyramid) {
  for (const int64_t images : {1, 3}) {
    const Pyramid pyramid{{leaf({images, 32, 20, 24}), leaf({images, 32, 10, 12}), leaf({images, 32, 5, 6})}, 3};
    const Tensor boxes = at::rand({images, 25, 2, 2}).mul(90).cumsum(2).flatten(2);
    boxes.select(1, 0).zero_();
    const Tensor levels = at::randint(3, {images, 25}, at::kLong);
    for (const bool aligned : {false, true}) {
      expect_twins(pyramid.levels, [&](Kernels kernels) {
        return roi_align(pyramid, boxes, levels, aligned ? 3 : 7, kernels, aligned);
      });
    }
  }
}

TEST(Nms, AgreesWithTheDefinition) {
  const Tensor boxes = at::rand({3, 300, 2, 2}).mul(50).cumsum(2).flatten(2);
  const Tensor scores = at::rand({3, 300}).mul(40).floor() / 40;  // with ties
  const Tensor groups = at::randint(3, {3, 300}, at::kLong);
  scores[0][7] = NAN;
  scores[2].zero_();
  const NmsOptions options{.iou = 0.3, .min_score = 0.1, .min_side = 2, .limit = 60};
  const Kept kept = nms(boxes, scores, groups, options);
  for (int64_t image = 0; image < 3; ++image) {
    const auto box = [&](int64_t i) { return reinterpret_cast<const Box*>(boxes.const_data_ptr())[300 * image + i]; };
    const auto score = values_of<float>(scores).subspan(300 * image, 300);
    const auto group = values_of<int64_t>(groups).subspan(300 * image, 300);
    std::vector<int64_t> left, expected;
    for (int64_t i = 0; i < 300; ++i) {
      if (score[i] > options.min_score && box(i).width() >= 2 && box(i).height() >= 2) left.push_back(i);
    }
    while (!left.empty() && std::ssize(expected) < options.limit) {
      const int64_t best =
          expected.emplace_back(*std::ranges::max_element(left, {}, [&](int64_t i) { return score[i]; }));
      std::erase_if(left, [&](int64_t i) { return group[i] == group[best] && iou(box(i), box(best)) > options.iou; });
    }
    EXPECT_EQ(expected.empty(), image == 2);
    EXPECT_TRUE(kept.indices[image].masked_select(kept.valid[image]).equal(upload(expected, at::kCPU)));
  }
}

TEST(Recompute, GivesTheSameGradientsEvenForAFrozenInput) {
  const Fused layer{.weight = leaf({16, 16, 3, 3}), .relu = true};
  const auto block = [&](const Tensor& x) { return conv2d(x, layer, 1, Kernels::tuned); };
  const Tensor frozen = at::randn({1, 16, 6, 6});
  const auto kept = differentiate({layer.weight}, [&] { return block(block(frozen)); });
  const auto again = differentiate(
      {layer.weight}, [&] { return recomputed([&](const Tensor& x) { return block(recomputed(block, x)); }, frozen); });
  EXPECT_LT(relative_error(again[1], kept[1]), 1e-6);
}

TEST(Ops, BatchNormSumAgreesWithItsTwin) {
  for (int trial = 0; trial < 24; ++trial) {
    Random random(0, trial, "batch norm");
    const std::vector<int64_t> shape{1 + random.below(6), 16 * (1 + random.below(3)), 2 + random.below(20),
                                     2 + random.below(20)};
    const BatchNormOptions options{1 + random.below(4), 1e-3, trial % 2 == 0};
    std::vector<Tensor> inputs;
    for (int i = 0; i <= trial % 3; ++i) inputs.insert(inputs.end(), {leaf(shape), leaf({shape[1]}), leaf({shape[1]})});
    std::map<Kernels, Tensor> sums;
    const Tensor uneven = at::randn(shape);
    expect_twins(inputs, [&](Kernels kernels) {
      const Tensor own = sums[kernels] = at::zeros({std::ssize(inputs), shape[1]});
      std::vector<NormBranch> branches;
      for (int64_t i = 0; i < std::ssize(inputs); i += 3)
        branches.push_back({inputs[i], inputs[i + 1], inputs[i + 2], own[i], own[i + 1]});
      return batch_norm_sum(branches, options, kernels) * uneven;
    });
    EXPECT_LT(relative_error(sums[Kernels::tuned], sums[Kernels::reference]), 1e-5);
  }
}

TEST(Ops, BatchNormTakesOneValueForEachChannel) {
  for (const Kernels kernels : {Kernels::tuned, Kernels::reference}) {
    const NormBranch branch{leaf({1, 16, 1, 1}), leaf({16}), leaf({16}), at::zeros({16}), at::zeros({16})};
    const Tensor output = batch_norm_sum({branch}, {}, kernels);
    output.sum().backward();
    EXPECT_LT(relative_error(output.flatten(), branch.shift), 1e-3);
    EXPECT_LT(branch.variance_sum.abs().max().item<double>(), 1e-6);
  }
}

TEST(Ops, ChannelwiseKernelsAgreeWithAtenInEveryInstructionSet) {
  const Tensor x = dense(at::randn({2, 32, 19, 17}));
  const Tensor gate = dense(at::randn(x.sizes()));
  const Tensor scale = at::randn({2, 32, 1, 1});
  const Tensor gated = x * gate.gt(0);
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    const kernels::Operands both{{floats_of(x), floats_of(gate)}, 2, floats_of(gate)};
    const auto sums = kernels::channel_sums(shape_of(x), both, both, *simd);
    EXPECT_LT(relative_error(upload(sums.plain, at::kCPU, {2, 32}), gated.sum({2, 3})), 1e-5);
    EXPECT_LT(relative_error(upload(sums.products[1], at::kCPU, {2, 32}), (gated * gate).sum({2, 3})), 1e-5);
    const Tensor output = empty_image(shape_of(x));
    kernels::mix_channels(
        shape_of(x), {{both, {floats_of(scale), floats_of(scale)}, floats_of(scale), true, floats_of(output)}}, *simd);
    EXPECT_LT(relative_error(output, (scale * (gated + gate + 1)).relu()), 1e-6);
  }
}

TEST(Ops, TransposedConvolutionAgreesWithItsTwin) {
  const std::vector inputs{leaf({3, 24, 5, 7}), leaf({24, 10, 2, 2}), leaf({10})};
  expect_twins(inputs, [&](Kernels kernels) {
    return transposed_conv2d(inputs[0], {.weight = inputs[1], .bias = inputs[2], .relu = true}, kernels);
  });
}

TEST(Ops, ResizingByMatricesIsBilinear) {
  const Tensor x = leaf({2, 3, 9, 14});
  const Tensor expected = at::upsample_bilinear2d(x, {20, 5}, false);
  EXPECT_LT(relative_error(resize(x, bilinear_matrix(9, 20), bilinear_matrix(14, 5)), expected), 1e-6);
  EXPECT_LT(relative_error(resize(x[1], bilinear_matrix(9, 20), bilinear_matrix(14, 5)), expected[1]), 1e-6);
}

}  // namespace
}  // namespace lanner
