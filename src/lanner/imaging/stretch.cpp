#include "lanner/imaging/stretch.h"

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#ifdef __x86_64__
#define LANNER_ALSO_FOR_AVX2 [[gnu::target_clones("avx2", "default")]]
#else
#define LANNER_ALSO_FOR_AVX2
#endif

namespace lanner {
namespace {

/// Two neighbouring pixels along one axis, and the second's share in thirty-seconds.
struct LinearTap {
  int first;
  int second;
  int share;
};

struct Doubles {
  static double add(std::array<double, 2> pair) { return pair[0] + pair[1]; }
  static double round(double value) { return std::nearbyint(value); }
  static double floor(double value) { return std::floor(value); }
  static double affine(double value, double factor, double shift) { return value * factor + shift; }
};

LinearTap tap_at(double distance, double start, bool along_a_row, int pixels) {
  const auto rounded = static_cast<int64_t>(warp_position(Doubles(), distance * 1024, start * 1024, along_a_row));
  const auto inside = [&](int64_t index) { return static_cast<int>(std::clamp<int64_t>(index, 0, pixels - 1)); };
  return {inside(rounded >> 5), inside((rounded >> 5) + 1), static_cast<int>(rounded & 31)};
}

/// Thirty-two times each sample; the taps count channels. A pixel's channels are worked on together, as four 16-bit
/// parts of one number; the fourth is the next pixel's, and is overwritten.
LANNER_ALSO_FOR_AVX2 void stretch_row(const uint8_t* row, int pixels, const LinearTap* taps, size_t tap_count,
                                      std::vector<uint16_t>& widened, std::vector<uint16_t>& samples) {
  std::copy_n(row, 3 * pixels, widened.begin());
  const uint16_t* from = widened.data();
  uint16_t* to = samples.data();
  // Clang cannot link a loop over a vector's iterators here.
  for (size_t i = 0; i < tap_count; ++i) {
    const auto [first, second, share] = taps[i];
    uint64_t left = 0, right = 0;
    std::memcpy(&left, from + first, sizeof left);
    std::memcpy(&right, from + second, sizeof right);
    const uint64_t sum = 32 * left + (right - left) * share;
    std::memcpy(to, &sum, sizeof sum);
    to += 3;
  }
}

LANNER_ALSO_FOR_AVX2 void blend_rows(const uint16_t* upper, const uint16_t* lower, uint16_t share, int count,
                                     uint8_t* __restrict result) {
  // In 16 bits throughout: (32 a + share (b - a) + 512) / 1024, with the product's high half taken.
  const auto weight = static_cast<int16_t>(share << 10);
  for (int i = 0; i < count; ++i) {
    const auto difference = static_cast<int16_t>(2 * (lower[i] - upper[i]));
    result[i] = static_cast<uint8_t>(
        static_cast<uint16_t>(upper[i] + 16 + static_cast<int16_t>((difference * weight) >> 16)) >> 5);
  }
}

}  // namespace

void stretch_onto(cv::Mat& picture, const cv::Mat& source, const Affine& source_from_picture) {
  const Affine& map = source_from_picture;
  std::vector<LinearTap> across;
  for (int x = 0; x < picture.cols; ++x) {
    const LinearTap tap = tap_at(map.scale_x * x, map.shift_x, true, source.cols);
    across.push_back({3 * tap.first, 3 * tap.second, tap.share});
  }
  std::vector<uint16_t> widened(3 * source.cols + 1);
  // Neighbouring rows differ in parity, so each of a pair has a place of its own.
  std::array<std::vector<uint16_t>, 2> rows;
  rows.fill(std::vector<uint16_t>(3 * picture.cols + 1));
  std::array held{-1, -1};
  const auto row_at = [&](int y) {
    if (std::exchange(held[y % 2], y) != y)
      stretch_row(source.ptr(y), source.cols, across.data(), across.size(), widened, rows[y % 2]);
    return rows[y % 2].data();
  };
  for (int y = 0; y < picture.rows; ++y) {
    const auto [first, second, share] = tap_at(map.scale_y * y, map.shift_y, false, source.rows);
    blend_rows(row_at(first), row_at(second), share, 3 * picture.cols, picture.ptr(y));
  }
}

}  // namespace lanner
