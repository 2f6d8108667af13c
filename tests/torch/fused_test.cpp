// The kernels of small networks that learn whole, each beside its plain twin.

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include "lanner/base/random.h"
#include "lanner/kernels/chain.h"
#include "lanner/kernels/newton_schulz.h"
#include "lanner/ops/chain.h"
#include "lanner/ops/dispatch.h"
#include "lanner/train/muon.h"
#include "support.h"

namespace lanner {
namespace {

struct LinkShape {
  int64_t in, out, kernel, stride;
  bool relu;
};

/// With a large shift, few values lie near a ReLU's edge, where rounding would change a gradient.
std::vector<ChainLink> links_of(const std::vector<LinkShape>& shapes, double shift) {
  std::vector<ChainLink> links;
  for (const auto [in, out, kernel, stride, relu] : shapes) {
    const auto trained = [](const Tensor& values) { return dense(values).requires_grad_(); };
    const Tensor signs = at::randn({out}).sign();
    links.push_back(
        {trained(at::randn({out, in, kernel, kernel})),
         stride,
         {{}, trained(at::randn({out}) * 0.1 + 1), trained(signs * shift), at::zeros({out}), at::zeros({out})},
         relu});
  }
  return links;
}

/// What a chain adds to: each link's gradients and statistics, which are zeros again afterwards.
std::vector<Tensor> taken_totals(const std::vector<ChainLink>& links) {
  std::vector<Tensor> totals;
  for (const auto& [weight, stride, norm, relu] : links) {
    for (const Tensor& parameter : {weight, norm.gain, norm.shift}) {
      if (!parameter.grad().defined()) parameter.mutable_grad() = at::zeros_like(parameter);
    }
    // A shift before another norm has no gradient but rounding, so it is judged with the gain.
    totals.insert(totals.end(), {weight.grad().clone(), at::cat({norm.gain.grad(), norm.shift.grad()}),
                                 at::cat({norm.mean_sum, norm.variance_sum})});
    for (const Tensor& total : {weight.grad(), norm.gain.grad(), norm.shift.grad(), norm.mean_sum, norm.variance_sum})
      total.zero_();
  }
  return totals;
}

std::vector<Tensor> through_autograd(const Tensor& input, const std::vector<ChainLink>& links, bool adds_input,
                                     int64_t group, Kernels kernels) {
  taken_totals(links);
  const Tensor x = input.detach().requires_grad_(input.size(1) > 3);
  const Tensor output = normed_chain(x, links, adds_input, {group}, kernels);
  output.backward(output.detach().new_ones(output.sizes()).cumsum(1).cumsum(2).cumsum(3).cumsum(0).sin());
  std::vector<Tensor> results = taken_totals(links);
  results.push_back(output.detach());
  if (x.requires_grad()) results.push_back(x.grad());
  return results;
}

std::vector<Tensor> through_kernels(const Tensor& x, const std::vector<ChainLink>& links,
                                    const kernels::SimdKernels* simd) {
  std::vector<kernels::NormedChain::Link> own;
  kernels::ImageShape shape = shape_of(x);
  for (const auto& [weight, stride, norm, relu] : links) {
    kernels::Convolution conv = convolution_of(shape, weight, stride);
    conv.weight = floats_of(weight);
    conv.simd = simd;
    own.push_back({conv, floats_of(norm.gain), floats_of(norm.shift), relu, floats_of(weight.grad()),
                   floats_of(norm.gain.grad()), floats_of(norm.shift.grad()), floats_of(norm.mean_sum),
                   floats_of(norm.variance_sum)});
    shape = conv.output();
  }
  kernels::NormedChain chain(own, 1e-5);
  const Tensor output = empty_image(shape).fill_(NAN);
  const Tensor gradient = x.size(1) > 3 ? empty_image(shape_of(x)).fill_(NAN) : Tensor();
  chain.forward(floats_of(x), nullptr, floats_of(output));
  chain.backward(floats_of(dense(output.new_ones(output.sizes()).cumsum(1).cumsum(2).cumsum(3).cumsum(0).sin())),
                 floats_of(gradient));
  std::vector<Tensor> results = taken_totals(links);
  results.push_back(output);
  if (gradient.defined()) results.push_back(gradient);
  return results;
}

void expect_close(const std::vector<Tensor>& own, const std::vector<Tensor>& plain) {
  ASSERT_EQ(own.size(), plain.size());
  for (size_t i = 0; i < own.size(); ++i) EXPECT_LT(relative_error(own[i], plain[i]), 2e-3) << "result " << i;
}

TEST(NormedChain, EveryInstructionSetAgreesWithAtenOnAnyShape) {
  Random random(0, 0, "chains");
  for (int round = 0; round < 24; ++round) {
    const auto kernel = [&] { return 3 + 2 * random.below(2); };
    const auto stride = [&] { return 1 + random.below(2); };
    const int64_t in = round % 3 == 0 ? 3 : 32, narrow = 32 * (1 + random.below(2)), wide = 32 * (1 + random.below(5));
    std::vector<LinkShape> shapes{{in, narrow, kernel(), stride(), true},
                                  {narrow, narrow, 3, stride(), round % 2 == 0}};
    if (round % 3 == 1) shapes = {{1, 32, kernel(), stride(), false}, {32, narrow, 1, 1, round % 2 == 0}};
    shapes.insert(shapes.end(), {{narrow, wide, 1, 1, true}, {1, wide, kernel(), stride(), round % 4 < 2}});
    const auto links = links_of(shapes, round % 4 == 3 ? 0.5 : 3);
    const Tensor x = dense(at::randn({3, in, 17 + random.below(20), 17 + random.below(30)}));
    const auto plain = through_autograd(x, links, false, 3, Kernels::reference);
    for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
      SCOPED_TRACE(fmt::format("round {}, {}", round, simd->name));
      at::set_num_threads(1);
      const auto alone = through_kernels(x, links, simd);
      expect_close(alone, plain);
      at::set_num_threads(2);
      EXPECT_TRUE(std::ranges::equal(alone, through_kernels(x, links, simd), &Tensor::equal)) << "threads changed it";
    }
  }
}

TEST(NormedChain, GroupsAndTheResidualAgreeThroughAutograd) {
  const auto links =
      links_of({{1, 32, 5, 1, false}, {32, 96, 1, 1, true}, {1, 96, 3, 1, true}, {96, 32, 1, 1, false}}, 3);
  const Tensor x = dense(at::randn({5, 32, 6, 9}));
  expect_close(through_autograd(x, links, true, 2, Kernels::tuned),
               through_autograd(x, links, true, 2, Kernels::reference));
}

TEST(NewtonSchulz, EveryInstructionSetAgreesWithThePlainSteps) {
  std::vector<Tensor> matrices;
  for (const auto& [rows, columns] : {std::pair{96, 288}, {512, 128}, {16, 48}, {45, 37}, {37, 70}, {64, 64}}) {
    // A gradient's singular values span several orders of magnitude.
    const Tensor falling = at::arange(columns, at::kFloat).add(1).pow(-1.5);
    matrices.push_back(at::randn({rows, columns}).mul(falling).mm(at::randn({columns, columns})));
  }
  matrices.push_back(at::zeros({32, 32}));
  const std::vector<Tensor> plain = orthogonalised(matrices, Kernels::reference);
  for (const kernels::SimdKernels* simd : kernels::supported_simd_kernels()) {
    for (size_t i = 0; i < matrices.size(); ++i) {
      const Tensor own = at::zeros_like(matrices[i]).fill_(NAN);
      kernels::orthogonalise(
          std::array{kernels::MatrixWork{floats_of(matrices[i]), own.size(0), own.size(1), floats_of(own)}}, *simd);
      EXPECT_LT(relative_error(own, plain[i]), 2e-2) << simd->name << ", matrix " << i;
    }
  }
}

}  // namespace
}  // namespace lanner
