#pragma once

#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include "lanner/dataset/dataset.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// The norm of the difference, over the norm of `expected`. NaN fails every comparison.
inline double relative_error(const Tensor& actual, const Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  const Tensor wanted = expected.detach().cpu().to(at::kDouble);
  return (actual.detach().cpu() - wanted).norm().item<double>() / std::max(wanted.norm().item<double>(), 1e-30);
}

/// A new folder, deleted when the tests end.
fs::path scratch_folder();

/// 12 training and 4 validation images of shapes, 64 pixels a side. As keypoints, squares and triangles have their
/// corners, and circles none.
const Dataset& tiny_dataset(Task task = Task::boxes);

}  // namespace lanner
