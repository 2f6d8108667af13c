#include "lanner/train/muon.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>

#include <map>

#include "lanner/kernels/newton_schulz.h"
#include "lanner/ops/dispatch.h"

namespace lanner {
namespace {

using kernels::least_square_norm;
using kernels::newton_schulz_steps;

/// A step multiplies X by this polynomial of X X^T. grams: [count, side, side].
Tensor step_factors(const Tensor& grams) {
  const auto [constant, linear, square] = kernels::newton_schulz_factors;
  Tensor factors = at::baddbmm(grams, grams, grams, linear, square);
  factors.diagonal(0, 1, 2).add_(constant);
  return factors;
}

Tensor plain_steps(const Tensor& wide) {
  Tensor x = (wide * (wide.square().sum() + least_square_norm).rsqrt()).unsqueeze(0);
  for (int step = 0; step < newton_schulz_steps; ++step) x = step_factors(x.bmm(x.transpose(1, 2))).bmm(x);
  return x[0];
}

/// The product of all the steps' factors. It follows from X X^T alone, which is smaller than X, and which has one
/// shape for many matrices.
Tensor all_factors(Tensor grams) {
  const Tensor scales = (grams.diagonal(0, 1, 2).sum(1) + least_square_norm).reciprocal().view({-1, 1, 1});
  grams.mul_(scales);
  Tensor product;
  for (int step = 0; step < newton_schulz_steps; ++step) {
    const Tensor factors = step_factors(grams);
    product = step == 0 ? factors : factors.bmm(product);
    if (step + 1 < newton_schulz_steps) grams = factors.bmm(grams).bmm(factors);
  }
  return product.mul_(scales.sqrt());
}

}  // namespace

std::vector<Tensor> orthogonalised(const std::vector<Tensor>& matrices, Kernels kernels) {
  constexpr int64_t most_for_one_thread = 1 << 18;
  const auto is_tall = [&](size_t index) { return matrices[index].size(0) > matrices[index].size(1); };
  std::vector<Tensor> results;
  std::map<int64_t, std::vector<size_t>> by_side;
  std::vector<kernels::MatrixWork> small;
  for (size_t index = 0; index < matrices.size(); ++index) {
    if (const Tensor& own = matrices[index];
        uses_host_kernels(own, kernels) && own.is_contiguous() && own.numel() <= most_for_one_thread) {
      small.push_back({floats_of(own), own.size(0), own.size(1), floats_of(results.emplace_back(at::empty_like(own)))});
      continue;
    }
    results.push_back(is_tall(index) ? matrices[index].t() : matrices[index]);
    by_side[results.back().size(0)].push_back(index);
  }
  kernels::orthogonalise(small);
  for (const auto& [side, indices] : by_side) {
    if (kernels == Kernels::reference) {
      for (const size_t index : indices) results[index] = plain_steps(results[index]);
      continue;
    }
    std::vector<Tensor> grams;
    for (const size_t index : indices) grams.push_back(results[index].mm(results[index].t()));
    const std::vector<Tensor> factors = all_factors(at::stack(grams)).unbind();
    for (size_t i = 0; i < indices.size(); ++i) results[indices[i]] = factors[i].mm(results[indices[i]]);
  }
  for (const auto& [side, indices] : by_side) {
    for (const size_t index : indices) {
      if (is_tall(index)) results[index] = results[index].t();
    }
  }
  return results;
}

}  // namespace lanner
