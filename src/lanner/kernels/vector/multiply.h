#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

/// With two vectors a row, the sums fill the registers that the operands leave.
constexpr int tile_rows = lanes == 16 ? 8 : 6;
/// A tile's rows of `a` stay in the first-level cache, and a block of `b` in the second.
constexpr int64_t depth_block = 256;
constexpr int64_t column_block = 256;

/// The right edge of `c`, where a panel is not full.
inline void finish_partial_row(const Product& p, int64_t row, int64_t column, const float* sums) {
  for (int64_t j = 0; j < p.columns - column; ++j) {
    const int64_t at = row * p.c_row_stride + column + j;
    float value = sums[j] + (p.accumulate ? p.c[at] : 0);
    if (p.epilogue.bias != nullptr) value += p.epilogue.bias[column + j];
    if (p.epilogue.residual != nullptr) value += p.epilogue.residual[at];
    p.c[at] = p.epilogue.relu && value < 0 ? 0 : value;
  }
}

/// `Rows` rows of the product, from `row` on, over the panels that start in [first_column, end_column).
template <int Rows>
void multiply_rows(const Product& p, int64_t row, int64_t first_column, int64_t end_column) {
  const int64_t a_row_stride = p.a_row_stride;
  const int64_t a_depth_stride = p.a_depth_stride;
  const int64_t c_row_stride = p.c_row_stride;
  const Epilogue epilogue = p.epilogue;
  const bool accumulate = p.accumulate;
  for (int64_t column = first_column; column < end_column; column += panel) {
    const float* b = p.b + column / panel * p.b_panel_stride;
    const int64_t corner = row * c_row_stride + column;
    float* c = p.c + corner;
    LANNER_UNROLL
    for (int i = 0; i < Rows; ++i) {
      __builtin_prefetch(c + i * c_row_stride, 1);
      if (epilogue.residual != nullptr) __builtin_prefetch(epilogue.residual + corner + i * c_row_stride);
    }

    Vector sums[Rows][2] = {};
    int64_t piece = 0;
    do {
      const float* a = p.a + row * a_row_stride + (p.pieces > 0 ? p.a_offsets[piece] : 0);
      _Pragma("GCC unroll 4") for (const float* end = b + p.depth * panel; b != end; b += panel, a += a_depth_stride) {
        const Vector left = load(b);
        const Vector right = load(b + lanes);
        LANNER_UNROLL
        for (int i = 0; i < Rows; ++i) {
          const float value = a[i * a_row_stride];
          sums[i][0] += value * left;
          sums[i][1] += value * right;
        }
      }
    } while (++piece < p.pieces);

    if (column + panel > p.columns) {
      float spilled[Rows][panel];
      LANNER_UNROLL
      for (int i = 0; i < Rows; ++i) {
        store(spilled[i], sums[i][0]);
        store(spilled[i] + lanes, sums[i][1]);
      }
      for (int i = 0; i < Rows; ++i) finish_partial_row(p, row + i, column, spilled[i]);
      continue;
    }
    const auto update = [&](auto change) __attribute__((always_inline)) {
      LANNER_UNROLL
      for (int i = 0; i < Rows; ++i) {
        change(sums[i][0], i * c_row_stride, 0);
        change(sums[i][1], i * c_row_stride + lanes, lanes);
      }
    };
    if (accumulate) update([&](Vector& sum, int64_t at, int64_t) { sum += load(c + at); });
    if (epilogue.bias != nullptr) {
      update([&](Vector& sum, int64_t, int64_t lane) { sum += load(epilogue.bias + column + lane); });
    }
    if (epilogue.residual != nullptr) {
      update([&](Vector& sum, int64_t at, int64_t) { sum += load(epilogue.residual + corner + at); });
    }
    if (epilogue.relu) update([](Vector& sum, int64_t, int64_t) { sum = relu(sum); });
    update([&](const Vector& sum, int64_t at, int64_t) { store(c + at, sum); });
  }
}

template <int Rows = tile_rows>
void multiply_tile(const Product& p, int64_t rows, int64_t row, int64_t first_column, int64_t end_column) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_tile<Rows - 1>(p, rows, row, first_column, end_column);
  }
  multiply_rows<Rows>(p, row, first_column, end_column);
}

inline void multiply(const Product& whole) {
  const int64_t block = whole.pieces > 0 ? whole.depth : depth_block;
  for (int64_t column = 0; column < whole.columns; column += column_block) {
    const int64_t end_column = smaller(whole.columns, column + column_block);
    for (int64_t k = 0; k < whole.depth; k += block) {
      Product part = whole;
      part.a += k * whole.a_depth_stride;
      part.b += k * panel;
      part.depth = smaller(block, whole.depth - k);
      part.accumulate = whole.accumulate || k > 0;
      if (k + block < whole.depth) part.epilogue = {};
      // Tiles of nearly equal height: a short last one could not keep the multipliers busy.
      for (int64_t row = 0, tiles = (whole.rows + tile_rows - 1) / tile_rows; tiles > 0; --tiles) {
        const int64_t rows = (whole.rows - row + tiles - 1) / tiles;
        if (column == 0 && k == 0) {
          for (const auto& [values, count] : whole.upcoming) {
            if (count == 0) continue;
            const int64_t end = count * (row + rows) / whole.rows;
            for (int64_t i = count * row / whole.rows; i < end; i += 16) __builtin_prefetch(values + i, 0, 2);
          }
        }
        multiply_tile(part, rows, row, column, end_column);
        row += rows;
      }
    }
  }
}

/// a[First], b[First], a[First + 1], b[First + 1] and so on.
template <int First, int... Lane>
Vector interleaved(Vector a, Vector b) {
  if constexpr (sizeof...(Lane) < lanes) {
    return interleaved<First, Lane..., sizeof...(Lane)>(a, b);
  } else {
    return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * lanes)...);
  }
}

/// Interleaving the two halves of a square's rows, once for each bit of its side, transposes it.
inline void transpose_square(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  Vector rows[lanes];
  LANNER_UNROLL for (int i = 0; i < lanes; ++i) rows[i] = load(from + i * from_stride);
  LANNER_UNROLL for (int round = 1; round < lanes; round *= 2) {
    Vector mixed[lanes];
    LANNER_UNROLL for (int i = 0; i < lanes; i += 2) {
      mixed[i] = interleaved<0>(rows[i / 2], rows[(i + lanes) / 2]);
      mixed[i + 1] = interleaved<lanes / 2>(rows[i / 2], rows[(i + lanes) / 2]);
    }
    LANNER_UNROLL for (int i = 0; i < lanes; ++i) rows[i] = mixed[i];
  }
  LANNER_UNROLL for (int i = 0; i < lanes; ++i) store(to + i * to_stride, rows[i]);
}

inline void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
                      int64_t to_stride) {
  for (int64_t top = 0; top < rows; top += lanes) {
    for (int64_t left = 0; left < columns; left += lanes) {
      if (top + lanes <= rows && left + lanes <= columns) {
        transpose_square(from + top * from_stride + left, from_stride, to + left * to_stride + top, to_stride);
        continue;
      }
      for (int64_t row = top; row < smaller(rows, top + lanes); ++row) {
        for (int64_t column = left; column < smaller(columns, left + lanes); ++column)
          to[column * to_stride + row] = from[row * from_stride + column];
      }
    }
  }
}

inline void pack_row(const float* row, const float* scale, int64_t channels, Panels into) {
  float* to = into.data;
  int64_t c = 0;
  for (; c + panel <= channels; c += panel, to += into.panel_stride) {
    for (int64_t j = 0; j < panel; j += lanes) {
      store(to + j, scale != nullptr ? load(row + c + j) * load(scale + c + j) : load(row + c + j));
    }
  }
  if (c == channels) return;
  for (int64_t j = 0; j < panel; ++j) {
    to[j] = c + j < channels ? row[c + j] * (scale != nullptr ? scale[c + j] : 1) : 0;
  }
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
