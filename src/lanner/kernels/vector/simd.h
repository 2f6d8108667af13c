#pragma once

#include <cstdint>

// Vector types for the instruction set that this file is compiled for. Each set has a namespace of its own, and
// vector code uses nothing of the standard library, whose inline functions would be shared between sets.

#if defined(__AVX512F__)
#define LANNER_VECTOR_SET avx512
#define LANNER_VECTOR_LANES 16
#elif defined(__AVX2__)
#define LANNER_VECTOR_SET avx2
#define LANNER_VECTOR_LANES 8
#else
#define LANNER_VECTOR_SET baseline
#define LANNER_VECTOR_LANES 4
#endif

#define LANNER_UNROLL _Pragma("GCC unroll 24")

namespace lanner::kernels::LANNER_VECTOR_SET {

constexpr int64_t lanes = LANNER_VECTOR_LANES;
constexpr int64_t panel = 2 * lanes;

using Vector = float __attribute__((vector_size(lanes * sizeof(float))));
using UnalignedVector = float __attribute__((vector_size(lanes * sizeof(float)), aligned(4), may_alias));

inline Vector load(const float* from) { return *reinterpret_cast<const UnalignedVector*>(from); }
inline void store(float* to, Vector value) { *reinterpret_cast<UnalignedVector*>(to) = value; }

/// Keeps NaN, so that a broken value reaches the loss and is noticed.
inline Vector relu(Vector value) { return value < 0 ? Vector{} : value; }

inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

}  // namespace lanner::kernels::LANNER_VECTOR_SET
