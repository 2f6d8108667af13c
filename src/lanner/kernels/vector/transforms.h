#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

// Winograd's F(4x4, 3x3) at the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2015):
// output = At [(G weights Gt) * (Bt input B)] A. The gradients use the transposes of G and At.

namespace lanner::kernels::LANNER_VECTOR_SET {

struct Bt {
  static constexpr int in = 6, out = 6;
  [[gnu::always_inline]] static void apply(const Vector* d, Vector* r) {
    const Vector even1 = d[4] - 4 * d[2];
    const Vector odd1 = d[3] - 4 * d[1];
    const Vector even2 = d[4] - d[2];
    const Vector odd2 = d[3] - d[1];
    r[0] = 4 * d[0] - 5 * d[2] + d[4];
    r[1] = even1 + odd1;
    r[2] = even1 - odd1;
    r[3] = even2 + 2 * odd2;
    r[4] = even2 - 2 * odd2;
    r[5] = 4 * d[1] - 5 * d[3] + d[5];
  }
};

struct At {
  static constexpr int in = 6, out = 4;
  [[gnu::always_inline]] static void apply(const Vector* m, Vector* r) {
    const Vector sum1 = m[1] + m[2];
    const Vector difference1 = m[1] - m[2];
    const Vector sum2 = m[3] + m[4];
    const Vector difference2 = m[3] - m[4];
    r[0] = m[0] + sum1 + sum2;
    r[1] = difference1 + 2 * difference2;
    r[2] = sum1 + 4 * sum2;
    r[3] = difference1 + 8 * difference2 + m[5];
  }
};

struct A {
  static constexpr int in = 4, out = 6;
  [[gnu::always_inline]] static void apply(const Vector* y, Vector* r) {
    const Vector even1 = y[0] + y[2];
    const Vector odd1 = y[1] + y[3];
    const Vector even2 = y[0] + 4 * y[2];
    const Vector odd2 = y[1] + 4 * y[3];
    r[0] = y[0];
    r[1] = even1 + odd1;
    r[2] = even1 - odd1;
    r[3] = even2 + 2 * odd2;
    r[4] = even2 - 2 * odd2;
    r[5] = y[3];
  }
};

struct G {
  static constexpr int in = 3, out = 6;
  [[gnu::always_inline]] static void apply(const Vector* g, Vector* r) {
    const Vector even1 = (g[0] + g[2]) * (-1.0F / 6);
    const Vector even2 = g[0] * (1.0F / 24) + g[2] * (1.0F / 6);
    r[0] = g[0] * 0.25F;
    r[1] = even1 - g[1] * (1.0F / 6);
    r[2] = even1 + g[1] * (1.0F / 6);
    r[3] = even2 + g[1] * (1.0F / 12);
    r[4] = even2 - g[1] * (1.0F / 12);
    r[5] = g[2];
  }
};

struct Gt {
  static constexpr int in = 6, out = 3;
  [[gnu::always_inline]] static void apply(const Vector* u, Vector* r) {
    const Vector sum1 = (u[1] + u[2]) * (1.0F / 6);
    const Vector sum2 = u[3] + u[4];
    r[0] = u[0] * 0.25F - sum1 + sum2 * (1.0F / 24);
    r[1] = (u[2] - u[1]) * (1.0F / 6) + (u[3] - u[4]) * (1.0F / 12);
    r[2] = sum2 * (1.0F / 6) - sum1 + u[5];
  }
};

/// write(M read Mt), for one vector of channels.
template <typename M, typename Read, typename Write>
[[gnu::always_inline]] inline void transform(Read read, Write write) {
  Vector half[M::out][M::in];
  LANNER_UNROLL
  for (int x = 0; x < M::in; ++x) {
    Vector column[M::in];
    Vector result[M::out];
    LANNER_UNROLL
    for (int y = 0; y < M::in; ++y) column[y] = read(y, x);
    M::apply(column, result);
    LANNER_UNROLL
    for (int y = 0; y < M::out; ++y) half[y][x] = result[y];
  }
  LANNER_UNROLL
  for (int y = 0; y < M::out; ++y) {
    Vector result[M::out];
    M::apply(half[y], result);
    LANNER_UNROLL
    for (int x = 0; x < M::out; ++x) write(y, x, result[x]);
  }
}

inline bool holds(const Tile& tile, int y, int x) {
  return y >= tile.top && y < tile.bottom && x >= tile.left && x < tile.right;
}

inline int64_t offset_of(const Tile& tile, int y, int x) {
  return tile.offset + y * tile.row_stride + x * tile.pixel_stride;
}

inline float* channel_of(Panels panels, int64_t c) { return panels.data + c / panel * panels.panel_stride + c % panel; }

template <typename M>
void transform_tile(const float* image, const Tile& shared_tile, int64_t channels, Panels into) {
  const Tile tile = shared_tile;  // a copy that stores cannot alias
  const auto run = [&](auto exists) {
    for (int64_t c = 0; c < channels; c += lanes) {
      float* to = channel_of(into, c);
      transform<M>([&](int y, int x) { return exists(y, x) ? load(image + offset_of(tile, y, x) + c) : Vector{}; },
                   [&](int y, int x, Vector value) { store(to + (6 * y + x) * into.position_stride, value); });
    }
  };
  if (holds(tile, 0, 0) && holds(tile, M::in - 1, M::in - 1)) {
    run([](int, int) { return true; });
  } else {
    run([&](int y, int x) { return holds(tile, y, x); });
  }
}

inline void transform_output(Panels from, int64_t channels, const Epilogue& shared_epilogue, float* image,
                             const Tile& shared_tile) {
  const Tile tile = shared_tile;
  const Epilogue epilogue = shared_epilogue;
  for (int64_t c = 0; c < channels; c += lanes) {
    const float* positions = channel_of(from, c);
    const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : Vector{};
    transform<At>([&](int y, int x) { return load(positions + (6 * y + x) * from.position_stride); },
                  [&](int y, int x, Vector value) {
                    if (y >= tile.bottom || x >= tile.right) return;
                    const int64_t at = offset_of(tile, y, x) + c;
                    value += bias;
                    if (epilogue.residual != nullptr) value += load(epilogue.residual + at);
                    store(image + at, epilogue.relu ? relu(value) : value);
                  });
  }
}

inline void transform_weights(const float* taps, int64_t count, float* into, int64_t position_stride) {
  for (int64_t i = 0; i < count; i += lanes) {
    transform<G>([&](int y, int x) { return load(taps + (3 * y + x) * count + i); },
                 [&](int y, int x, Vector value) { store(into + (6 * y + x) * position_stride + i, value); });
  }
}

inline void add_weight_gradient(const float* from, int64_t position_stride, int64_t count, float scale, float* taps,
                                int64_t tap_stride) {
  for (int64_t i = 0; i < count; i += lanes) {
    transform<Gt>([&](int y, int x) { return load(from + (6 * y + x) * position_stride + i); },
                  [&](int y, int x, Vector value) {
                    float* tap = taps + (3 * y + x) * tap_stride + i;
                    store(tap, load(tap) + scale * value);
                  });
  }
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
