#include "lanner/kernels/pooling.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {
namespace {

/// Along one axis, the cells that each bin's samples read, with equal cells merged.
struct AxisTaps {
  std::vector<Tap> taps;
  std::vector<size_t> starts{0};  ///< of each bin's taps, and of their end

  std::span<const Tap> of(int64_t bin) const { return {taps.data() + starts[bin], taps.data() + starts[bin + 1]}; }

  void add(int64_t offset, float weight) {
    for (size_t i = starts.back(); i < taps.size(); ++i) {
      if (taps[i].offset != offset) continue;
      taps[i].weight += weight;
      return;
    }
    taps.push_back({offset, weight});
  }
};

/// Room that one RoI after another uses.
struct RoiTaps {
  AxisTaps down, across;
  std::vector<Tap> bin;
};

void find_taps(const RoiSampling& sampling, float low, float high, float scale, int64_t cells, int64_t cell_stride,
               AxisTaps& result) {
  const float length = high * scale - low * scale;
  const float start = low * scale - (sampling.aligned ? 0.5F : 0);
  const float bin_size = std::max(length, sampling.aligned ? 0.0F : 1.0F) / static_cast<float>(sampling.bins);
  const float samples = sampling.aligned ? std::min(static_cast<float>(cells), std::ceil(bin_size)) : 2;
  result.taps.clear();
  result.starts.resize(1);
  for (int64_t bin = 0; bin < sampling.bins; ++bin) {
    for (int i = 0; i < static_cast<int>(samples); ++i) {
      const float position = start + (static_cast<float>(bin) + (static_cast<float>(i) + 0.5F) / samples) * bin_size;
      if (!(position >= -1 && position <= static_cast<float>(cells))) continue;
      const float inside = std::clamp(position, 0.0F, static_cast<float>(cells - 1));
      const auto before = static_cast<int64_t>(inside);
      const float fraction = inside - static_cast<float>(before);
      result.add(before * cell_stride, (1 - fraction) / samples);
      result.add(std::min(before + 1, cells - 1) * cell_stride, fraction / samples);
    }
    result.starts.push_back(result.taps.size());
  }
}

/// Calls visit(the image's features, taps, their count, the bin's offset in the output) for each bin of one RoI.
template <typename Visit>
void for_each_bin(const RoiSampling& sampling, int64_t roi, RoiTaps& room, Visit visit) {
  const Level& level = sampling.levels[sampling.level_indices[roi]];
  const ImageShape& shape = level.shape;
  const float* box = &sampling.boxes[4 * roi];
  float* features = level.data + shape.offset(roi / (std::ssize(sampling.level_indices) / shape.batch), 0, 0);
  auto& [down, across, taps] = room;
  find_taps(sampling, box[1], box[3], level.scale, shape.height, shape.offset(0, 1, 0), down);
  find_taps(sampling, box[0], box[2], level.scale, shape.width, shape.channels, across);
  taps.resize(std::max(taps.size(), down.taps.size() * across.taps.size()));
  for (int64_t y = 0; y < sampling.bins; ++y) {
    for (int64_t x = 0; x < sampling.bins; ++x) {
      Tap* end = taps.data();
      for (const Tap& row : down.of(y)) {
        for (const Tap& column : across.of(x)) *end++ = {row.offset + column.offset, row.weight * column.weight};
      }
      visit(features, taps.data(), end - taps.data(), ((roi * sampling.bins + y) * sampling.bins + x) * shape.channels);
    }
  }
}

}  // namespace

void max_pool(const ImageShape& shape, const float* input, float* output, const SimdKernels& simd) {
  const int64_t height = divide_up(shape.height, 2);
  const int64_t width = divide_up(shape.width, 2);
  run_tasks(shape.batch * height, 0, [&](int64_t line, float*) {
    for (int64_t x = 0; x < width; ++x) {
      simd.tile_maximum(input, shape.tile(line / height, line % height * 2 - 1, x * 2 - 1, 3, 3), shape.channels,
                        output + (line * width + x) * shape.channels);
    }
  });
}

void roi_align(const RoiSampling& sampling, float* output) {
  const int64_t channels = sampling.levels[0].shape.channels;
  const int64_t rois = std::ssize(sampling.level_indices);
  run_ranges(rois, std::clamp<int64_t>(rois / 4 / thread_count(), 1, 64), [&](int64_t first, int64_t end) {
    RoiTaps room;
    for (int64_t roi = first; roi < end; ++roi) {
      for_each_bin(sampling, roi, room, [&](const float* features, const Tap* taps, int64_t count, int64_t bin) {
        sampling.simd->gather_taps(features, taps, count, channels, output + bin);
      });
    }
  });
}

void add_roi_align_gradient(const RoiSampling& sampling, const float* output_gradient) {
  // RoIs overlap, so a task takes a slice of one image's channels, and each sum keeps its order.
  const ImageShape& shape = sampling.levels[0].shape;
  const int64_t rois = std::ssize(sampling.level_indices) / shape.batch;
  const int64_t width = round_up(divide_up(shape.channels, divide_up(thread_count(), shape.batch)), channel_multiple);
  const int64_t slices = divide_up(shape.channels, width);
  run_tasks(shape.batch * slices, 0, [&](int64_t index, float*) {
    const int64_t first = index % slices * width;
    const int64_t channels = std::min(width, shape.channels - first);
    RoiTaps room;
    for (int64_t roi = index / slices * rois; roi < (index / slices + 1) * rois; ++roi) {
      for_each_bin(sampling, roi, room, [&](float* features, const Tap* taps, int64_t count, int64_t bin) {
        sampling.simd->scatter_taps(output_gradient + bin + first, taps, count, channels, features + first);
      });
    }
  });
}

}  // namespace lanner::kernels
