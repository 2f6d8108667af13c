#include "lanner/kernels/newton_schulz.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace lanner::kernels {
namespace {

/// Products of square matrices that are stored as panels of columns, and padded with zeros to whole panels.
class Squares {
 public:
  Squares(const SimdKernels& simd, int64_t used) : simd_(simd), side_(round_up(used, panel_)) {
    for (int64_t column = 0; column < side_; column += panel_) offsets_.push_back(column * side_);
  }

  int64_t side() const { return side_; }
  float& diagonal(float* square, int64_t index) const {
    return square[index / panel_ * panel_ * side_ + index * panel_ + index % panel_];
  }

  /// c = a^T b, where that is symmetric, so that only half of it is computed. Both are `depth` high.
  void symmetric_product(const float* a, const float* b, int64_t depth, float* c) const {
    for (int64_t column = 0; column < side_; column += panel_) {
      for (int64_t row = 0; row <= column; row += panel_) {
        float* block = c + column * side_ + row * panel_;
        simd_.multiply({a + row * depth, 1, panel_, b + column * depth, 0, block, panel_, panel_, panel_, depth});
        if (row < column) simd_.transpose(block, panel_, panel_, panel_, c + row * side_ + column * panel_, panel_);
      }
    }
  }

  /// The first rows of `a`, times some panels that are as high as a square, into rows of `c`.
  void product(const float* a, int64_t rows, const float* b, int64_t columns, float* c) const {
    simd_.multiply({a,
                    panel_,
                    1,
                    b,
                    side_ * panel_,
                    c,
                    columns,
                    rows,
                    columns,
                    panel_,
                    false,
                    {},
                    offsets_.data(),
                    std::ssize(offsets_)});
  }

  void product(const float* a, const float* b, float* c) const {
    for (const int64_t offset : offsets_) product(a, side_, b + offset, panel_, c + offset);
  }

 private:
  const SimdKernels& simd_;
  int64_t panel_ = simd_.panel;
  int64_t side_;
  std::vector<int64_t> offsets_;
};

int64_t scratch_for(const MatrixWork& matrix, int64_t panel) {
  const int64_t side = round_up(std::min(matrix.rows, matrix.columns), panel);
  return side * (4 * side + round_up(std::max(matrix.rows, matrix.columns), panel));
}

/// All the steps' factors follow from X X^T alone, which is smaller than X.
void orthogonalise_one(const SimdKernels& simd, const MatrixWork& matrix, float* memory) {
  const auto [values, rows, columns, result] = matrix;
  const int64_t panel = simd.panel;
  const bool is_tall = rows > columns;
  const int64_t used = std::min(rows, columns), length = std::max(rows, columns);
  const Squares squares(simd, used);
  const int64_t side = squares.side(), count = side * side;
  float *gram = memory, *factor = gram + count, *all = factor + count, *spare = all + count, *packed = spare + count;
  const auto pack_rows = [&](int64_t height) {
    for (int64_t row = 0; row < rows; ++row)
      simd.pack_row(values + row * columns, nullptr, columns, {packed + row * panel, height * panel});
  };
  if (used < side) std::fill_n(packed, side * length, 0.0F);
  if (is_tall) pack_rows(length);
  for (int64_t row = 0; !is_tall && row < rows; row += panel)
    simd.transpose(values + row * columns, columns, std::min(panel, rows - row), columns, packed + row * length, panel);
  squares.symmetric_product(packed, packed, length, gram);

  float norm = least_square_norm;
  for (int64_t i = 0; i < used; ++i) norm += squares.diagonal(gram, i);
  for (int64_t i = 0; i < count; ++i) gram[i] *= 1 / norm;
  for (int step = 0; step < newton_schulz_steps; ++step) {
    const auto [constant, linear, square] = newton_schulz_factors;
    squares.symmetric_product(gram, gram, side, factor);
    for (int64_t i = 0; i < count; ++i) factor[i] = square * factor[i] + linear * gram[i];
    for (int64_t i = 0; i < used; ++i) squares.diagonal(factor, i) += constant;
    if (step == 0) {
      std::transform(factor, factor + count, all, [scale = 1 / std::sqrt(norm)](float one) { return one * scale; });
    } else {
      // Rounding makes this one unsymmetric, so the order matters.
      is_tall ? squares.product(all, factor, spare) : squares.product(factor, all, spare);
      std::swap(all, spare);
    }
    if (step + 1 == newton_schulz_steps) break;
    squares.symmetric_product(factor, gram, side, spare);
    squares.symmetric_product(spare, factor, side, gram);
  }
  if (is_tall) return simd.multiply({values, columns, 1, all, side * panel, result, columns, rows, columns, columns});
  if (used < side) std::fill_n(packed, side * round_up(length, panel), 0.0F);
  pack_rows(side);
  squares.product(all, rows, packed, columns, result);
}

}  // namespace

void orthogonalise(std::span<const MatrixWork> matrices, const SimdKernels& simd) {
  if (matrices.empty()) return;
  std::vector<MatrixWork> largest_first(matrices.begin(), matrices.end());
  std::ranges::sort(largest_first, std::greater(), [&](const MatrixWork& one) { return scratch_for(one, simd.panel); });
  run_tasks(std::ssize(matrices), scratch_for(largest_first[0], simd.panel),
            [&](int64_t index, float* memory) { orthogonalise_one(simd, largest_first[index], memory); });
}

}  // namespace lanner::kernels
