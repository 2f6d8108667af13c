// A transformer's tuned kernels and Muon's, each beside its plain twin.

#include "lanner/kernels/transformer.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/zeros.h>

#include "lanner/ops/gradient.h"
#include "lanner/ops/sampling.h"
#include "lanner/ops/transformer.h"
#include "lanner/runtime/host.h"
#include "lanner/train/muon.h"
#include "support.h"

namespace lanner {
namespace {

TransformerBlock random_block() {
  const auto layer = [](int64_t out, int64_t in) {
    return TransformerBlock::Layer{at::randn({out, in}).mul(1.5 / std::sqrt(in)), at::randn({out}).mul(0.3)};
  };
  const auto gain = [] { return at::randn({384}).mul(0.2).add(1); };
  const auto norm = [&] { return TransformerBlock::Layer{gain(), at::randn({384}).mul(0.3)}; };
  return {norm(), layer(384, 384),  layer(384, 384),  layer(384, 384), layer(384, 384),
          norm(), layer(1536, 384), layer(384, 1536), gain(),          gain()};
}

Tensor through_simd_kernels(const Tensor& tokens, const TransformerBlock& block, const kernels::SimdKernels& simd) {
  const auto floats = [](const Tensor& values) { return values.defined() ? values.data_ptr<float>() : nullptr; };
  const auto of = [&](const TransformerBlock::Layer& layer) {
    return kernels::DenseLayer{floats(layer.weight), floats(layer.bias),
                               layer.bytes.defined() ? layer.bytes.data_ptr<int8_t>() : nullptr, floats(layer.steps),
                               floats(layer.row_sums)};
  };
  const kernels::BlockLayers layers{of(block.first_norm),    of(block.query),    of(block.key),
                                    of(block.value),         of(block.output),   of(block.second_norm),
                                    of(block.expand),        of(block.contract), floats(block.attention_scale),
                                    floats(block.mlp_scale), block.windows};
  Tensor output = at::empty_like(tokens);
  kernels::run_blocks({&layers, 1}, floats(tokens), tokens.size(1), floats(output), simd);
  return output;
}

TEST(TransformerBlocks, EveryInstructionSetAgreesWithThePlainForm) {
  TransformerBlock block = random_block();
  TransformerBlock rounded = in_8_bits(block);
  for (const auto& [count, windows] : {std::pair{1, 1}, {5, 1}, {32, 1}, {33, 1}, {139, 1}, {8, 4}, {148, 4}}) {
    block.windows = rounded.windows = windows;
    const Tensor tokens = at::randn({1, count, 384}).mul(2).add(1);
    const Tensor change = run_blocks(tokens, {&block, 1}, {Kernels::reference}).sub(tokens);
    for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
      EXPECT_LT(relative_error(through_simd_kernels(tokens, block, *simd).sub(tokens), change), 5e-6)
          << simd->name << count;
      if (simd->panel == 32 && !kernels::has_byte_products()) continue;
      const double error = relative_error(through_simd_kernels(tokens, rounded, *simd).sub(tokens), change);
      EXPECT_LT(error, 0.04) << simd->name << count;
      EXPECT_GT(error, 1e-4) << "it made no use of the bytes";
    }
  }
}

/// Queries that are only a bias lose nothing to bytes, so all of the error is that of attention's 16 bits.
TEST(TransformerBlocks, RoundedAttentionKeepsBothPeaksAndLongTails) {
  for (const auto& [count, windows, sharpness] : {std::tuple{1, 1, 1.0}, {701, 1, 0.1}, {701, 1, 2.0}, {148, 4, 9.0}}) {
    TransformerBlock block = random_block();
    block.windows = windows;
    block.query = {at::zeros({384, 384}), at::randn({384}).mul(sharpness)};
    block.mlp_scale.zero_();
    const Tensor tokens = at::randn({1, count, 384});
    const Tensor change = run_blocks(tokens, {&block, 1}, {Kernels::reference}).sub(tokens);
    block.query = in_8_bits(block).query;
    for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
      if (simd->panel == 32 && !kernels::has_byte_products()) continue;
      EXPECT_LT(relative_error(through_simd_kernels(tokens, block, *simd).sub(tokens), change), 4e-3)
          << simd->name << count;
    }
  }
}

TEST(TransformerBlocks, NeitherThreadsNorOtherImagesChangeABit) {
  const std::vector blocks{random_block(), random_block()};
  const Tensor tokens = at::randn({2, 170, 384});
  const Tensor together = run_blocks(tokens, blocks, {});
  prepare_host(1);
  const Tensor alone = run_blocks(tokens.narrow(0, 1, 1), blocks, {});
  prepare_host(2);
  EXPECT_TRUE(alone[0].equal(together[1]));
  EXPECT_LT(relative_error(together, run_blocks(tokens, blocks, {Kernels::reference})), 5e-6);
}

/// The result, and each input's gradient, under both kinds of kernel and with one thread.
void expect_twins(const std::vector<Tensor>& inputs,
                  const std::function<Tensor(const std::vector<Tensor>&, Kernels)>& function) {
  Tensor weights;
  const auto results = [&](Kernels kernels) {
    std::vector<Tensor> own;
    for (const Tensor& input : inputs) own.push_back(input.detach().requires_grad_());
    std::vector all{function(own, kernels)};
    if (!weights.defined()) weights = at::randn(all[0].sizes());
    all[0].backward(weights);
    for (const Tensor& input : own) all.push_back(input.grad());
    return all;
  };
  const auto plain = results(Kernels::reference);
  const auto tuned = results(Kernels::tuned);
  prepare_host(1);
  const auto alone = results(Kernels::tuned);
  prepare_host(2);
  for (size_t i = 0; i < plain.size(); ++i) {
    EXPECT_LT(relative_error(tuned[i], plain[i]), 1e-5) << i << " of " << inputs[0].sizes();
    EXPECT_TRUE(alone[i].equal(tuned[i])) << i;
  }
}

TEST(Sampling, BothFormsAreGridSampling) {
  for (const int64_t heads : {1, 3, 16}) {
    const Tensor map = at::randn({2, 5, 7, 48});
    const Tensor places = at::rand({2, 40, heads, 2, 2}).mul(1.6).sub(0.3);
    const Tensor weights = at::rand({2, 40, heads, 2});
    expect_twins({map, places, weights},
                 [](const auto& own, Kernels kernels) { return sample_map(own[0], own[1], own[2], {kernels}); });
    const Tensor samples = at::grid_sampler(map.movedim(3, 1).reshape({2 * heads, -1, 5, 7}),
                                            places.movedim(2, 1).flatten(0, 1).mul(2).sub(1), 0, 0, false);
    const Tensor wanted = samples.mul(weights.movedim(2, 1).flatten(0, 1).unsqueeze(1)).sum(3);
    EXPECT_LT(relative_error(sample_map(map, places, weights, {}), wanted.view({2, 48, 40}).mT().flatten(0, 1)), 1e-5);
  }
}

TEST(Sampling, ReadsNothingAtAPlaceThatIsNoNumber) {
  const Tensor places = upload<float>({NAN, 0.5, 0.5, INFINITY, -1e30, 0.5}, at::kCPU, {1, 3, 1, 1, 2});
  for (const Kernels kernels : {Kernels::tuned, Kernels::reference})
    EXPECT_FALSE(sample_map(at::randn({1, 2, 2, 16}), places, at::rand({1, 3, 1, 1}), {kernels}).any().item<bool>());
}

TEST(Recomputation, ByRowGivesTheSameGradients) {
  const Tensor counted = at::rand({50, 1}).lt(0.2);
  for (const double share : {1.0, 0.0}) {
    expect_twins({at::randn({50, 32}), at::randn({4, 32})}, [&](const auto& own, Kernels kernels) {
      const auto layer = [weight = own[1]](const Tensor& rows) { return rows.mm(weight.t()).tanh(); };
      return (kernels == Kernels::tuned ? recomputed_by_row(layer, own[0]) : layer(own[0])).mul(counted).mul(share);
    });
  }
}

TEST(Attention, BothFormsAgree) {
  for (const auto& [length, heads, channels] : {std::tuple{2, 1, 32}, {33, 8, 32}, {145, 2, 64}}) {
    const auto rows = [&] { return at::randn({3 * length, heads * channels}).mul(1.5); };
    expect_twins({rows(), rows(), rows()}, [&](const auto& own, Kernels kernels) {
      return attention(own[0], own[1], own[2], 3, heads, {kernels});
    });
  }
}

TEST(Muon, BothFormsBringSingularValuesNearOne) {
  const std::vector matrices{at::randn({32, 288}).mul(1e-4), at::randn({32, 96}).mul(50), at::randn({200, 16}),
                             at::randn({32, 1}).mm(at::randn({1, 64})), at::zeros({16, 16})};
  const auto tuned = orthogonalised(matrices, Kernels::tuned);
  const auto plain = orthogonalised(matrices, Kernels::reference);
  // Where a singular value is 0, the five steps multiply the rounding of X X^T by 3.4445^10, which is 2.4e5.
  EXPECT_LT(relative_error(tuned[3], plain[3]), 2.4e5 * std::numeric_limits<float>::epsilon());
  for (size_t index = 0; index < 3; ++index) {
    EXPECT_LT(relative_error(tuned[index], plain[index]), 5e-4) << index;
    const Tensor values = at::linalg_svdvals(tuned[index]);
    EXPECT_GT(values.min().item<double>(), 0.6);
    EXPECT_LT(values.max().item<double>(), 1.25);
    EXPECT_GT(tuned[index].mul(matrices[index]).sum().item<double>(), 0);
  }
  EXPECT_EQ(tuned[4].abs().max().item<double>(), 0);
}

}  // namespace
}  // namespace lanner
