#include "lanner/ops/resample.h"

namespace lanner {
namespace {

/// Output i reads the input at slope x i + offset.
Tensor interpolation_matrix(int64_t from, int64_t to, double slope, double offset) {
  std::vector<float> weights(to * from);
  for (int64_t i = 0; i < to; ++i) {
    const double position = std::clamp(slope * static_cast<double>(i) + offset, 0.0, static_cast<double>(from - 1));
    const auto before = static_cast<int64_t>(position);
    const auto fraction = static_cast<float>(position - static_cast<double>(before));
    weights[i * from + before] += 1 - fraction;
    weights[i * from + std::min(before + 1, from - 1)] += fraction;
  }
  return upload(weights, at::kCPU, {to, from});
}

double keys_cubic(double distance, double slope) {
  const double x = std::abs(distance);
  return x <= 1 ? ((slope + 2) * x - (slope + 3)) * x * x + 1 : x < 2 ? slope * (((x - 5) * x + 8) * x - 4) : 0;
}

/// matrix: [to, from]; lines: [B, from, D] -> [B, to, D].
Tensor along_lines(const Tensor& matrix, const Tensor& lines) {
  return to_device(matrix, lines.device()).to(lines.dtype()).expand({lines.size(0), -1, -1}).bmm(lines);
}

}  // namespace

Tensor bilinear_matrix(int64_t from, int64_t to) {
  const double slope = static_cast<double>(from) / static_cast<double>(to);
  return interpolation_matrix(from, to, slope, slope / 2 - 0.5);
}

Tensor bicubic_matrix(int64_t from, int64_t to) {
  std::vector<float> weights(to * from);
  for (int64_t i = 0; i < to; ++i) {
    const double position = (static_cast<double>(i) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    const auto before = static_cast<int64_t>(std::floor(position));
    for (int64_t tap = before - 1; tap <= before + 2; ++tap) {
      weights[i * from + std::clamp<int64_t>(tap, 0, from - 1)] +=
          static_cast<float>(keys_cubic(position - static_cast<double>(tap), -0.75));
    }
  }
  return upload(weights, at::kCPU, {to, from});
}

Tensor antialiased_bicubic_matrix(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<double> weights;
  for (int64_t i = 0; i < to; ++i) {
    for (int64_t tap = 0; tap < from; ++tap) {
      const double distance = (static_cast<double>(i) + 0.5) * step - 0.5 - static_cast<double>(tap);
      weights.push_back(keys_cubic(distance / std::max(step, 1.0), -0.5));
    }
  }
  const Tensor matrix = upload(weights, at::kCPU, {to, from});
  return (matrix / matrix.sum(1, true)).to(at::kFloat);
}

Tensor aligned_matrix(int64_t from, int64_t factor) {
  const int64_t half = factor / 2;
  const double slope = 1 / static_cast<double>(factor);
  return interpolation_matrix(from, from * factor, slope, -slope * static_cast<double>(half));
}

Tensor resize(const Tensor& maps, const Tensor& down, const Tensor& across) {
  if (maps.dim() == 3) return along_lines(down, maps.matmul(to_device(across, maps.device()).to(maps.dtype()).t()));
  const int64_t channels = maps.size(1);
  const Tensor rows = along_lines(down, maps.movedim(1, -1).flatten(2));
  const Tensor cells = along_lines(across, rows.view({-1, maps.size(3), channels}));
  return cells.view({maps.size(0), down.size(0), across.size(0), channels}).movedim(-1, 1);
}

Tensor upsample_aligned(const Tensor& maps, int64_t factor) {
  return resize(maps, aligned_matrix(maps.size(-2), factor), aligned_matrix(maps.size(-1), factor));
}

Tensor patches_at(const Tensor& map, const std::vector<int64_t>& cells) {
  const int64_t height = map.size(2);
  const int64_t width = map.size(3);
  std::vector<int64_t> rows;
  std::vector<float> inside;
  for (const int64_t cell : cells) {
    for (int64_t dy = -1; dy <= 1; ++dy) {
      for (int64_t dx = -1; dx <= 1; ++dx) {
        const int64_t y = cell / width % height + dy;
        const int64_t x = cell % width + dx;
        const bool exists = cell >= 0 && y >= 0 && y < height && x >= 0 && x < width;
        // Spare rows differ, so that a device's backward pass does not queue them all at one address.
        rows.push_back(exists ? cell + dy * width + dx : cell >= 0 ? cell : std::ssize(rows) % (height * width));
        inside.push_back(exists ? 1 : 0);
      }
    }
  }
  const Tensor picked = map.movedim(1, -1).flatten(0, 2).index_select(0, upload(rows, map.device()));
  return (picked * upload(inside, map.device()).to(map.dtype()).unsqueeze(1))
      .view({std::ssize(cells), 3, 3, map.size(1)});
}

}  // namespace lanner
