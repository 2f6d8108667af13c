// A transformer's tuned kernels and Muon's, each beside its plain twin.

#include "lanner/kernels/transformer.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/zeros.h>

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

Tensor through_routines(const Tensor& tokens, const TransformerBlock& block, const kernels::Routines& routines) {
  const auto floats = [](const Tensor& values) { return values.defined() ? values.data_ptr<float>() : nullptr; };
  const auto of = [&](const TransformerBlock::Layer& layer) {
    return kernels::DenseLayer{floats(layer.weight), floats(layer.bias),
                               layer.bytes.defined() ? layer.bytes.data_ptr<int8_t>() : nullptr, floats(layer.steps),
                               floats(layer.row_sums)};
  };
  const kernels::BlockLayers layers{of(block.first_norm),   of(block.query),    of(block.key),
                                    of(block.value),        of(block.output),   of(block.second_norm),
                                    of(block.expand),       of(block.contract), floats(block.attention_scale),
                                    floats(block.mlp_scale)};
  Tensor output = at::empty_like(tokens);
  kernels::run_blocks({&layers, 1}, floats(tokens), tokens.size(1), floats(output), routines);
  return output;
}

TEST(TransformerBlocks, EveryInstructionSetAgreesWithThePlainForm) {
  const TransformerBlock block = random_block();
  const TransformerBlock rounded = in_8_bits(block);
  for (const int64_t count : {1, 5, 32, 33, 139}) {
    const Tensor tokens = at::randn({1, count, 384}).mul(2).add(1);
    const Tensor change = run_blocks(tokens, {&block, 1}, {Kernels::reference}).sub(tokens);
    for (const kernels::Routines* routines : kernels::supported_routines()) {
      EXPECT_LT(relative_error(through_routines(tokens, block, *routines).sub(tokens), change), 5e-6)
          << routines->name << count;
      if (routines->panel == 32 && !kernels::has_byte_products()) continue;
      const double error = relative_error(through_routines(tokens, rounded, *routines).sub(tokens), change);
      EXPECT_LT(error, 0.04) << routines->name << count;
      EXPECT_GT(error, 1e-4) << "it made no use of the bytes";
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

TEST(Muon, BothFormsBringSingularValuesNearOne) {
  const std::vector matrices{at::randn({32, 288}).mul(1e-4), at::randn({32, 96}).mul(50), at::randn({200, 16}),
                             at::randn({32, 1}).mm(at::randn({1, 64})), at::zeros({16, 16})};
  const auto tuned = orthogonalised(matrices, Kernels::tuned);
  const auto plain = orthogonalised(matrices, Kernels::reference);
  for (size_t index = 0; index < matrices.size(); ++index)
    EXPECT_LT(relative_error(tuned[index], plain[index]), 2e-3) << index;
  for (size_t index = 0; index < 3; ++index) {
    const Tensor values = at::linalg_svdvals(tuned[index]);
    EXPECT_GT(values.min().item<double>(), 0.6);
    EXPECT_LT(values.max().item<double>(), 1.25);
    EXPECT_GT(tuned[index].mul(matrices[index]).sum().item<double>(), 0);
  }
  EXPECT_EQ(tuned[4].abs().max().item<double>(), 0);
}

}  // namespace
}  // namespace lanner
