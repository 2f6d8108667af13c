// One rank's sum through NCCL, for test_ranks.py.

#include <cstdio>

#include "lanner/runtime/gradient_sum.h"

int main() try {
  lanner::Team team([](const lanner::Error&) { std::abort(); });
  const lanner::Tensor values = lanner::upload<float>({1, 2, 3}, at::kCPU);
  lanner::GradientSum(team, at::kCPU, true)(values);
  std::printf("%g\n", values.sum().item<double>());
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
