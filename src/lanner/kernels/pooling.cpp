#include "lanner/kernels/pooling.h"

#include <algorithm>
#include <array>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {
namespace {

/// Along one axis, the cells that a bin's two samples read, with equal cells merged.
struct AxisTaps {
  std::array<Tap, 4> taps{};
  int count = 0;

  void add(int64_t offset, float weight) {
    for (int i = 0; i < count; ++i) {
      if (taps[i].offset != offset) continue;
      taps[i].weight += weight;
      return;
    }
    taps[count++] = {offset, weight};
  }
};

AxisTaps axis_taps(const RoiSampling& sampling, float low, float high, float scale, int64_t bin, int64_t cells,
                   int64_t cell_stride) {
  const float start = low * scale;
  const float bin_size = std::max(high * scale - start, 1.0F) / static_cast<float>(sampling.bins);
  AxisTaps result;
  for (const float within : {0.25F, 0.75F}) {
    const float position = start + (static_cast<float>(bin) + within) * bin_size;
    if (!(position >= -1 && position <= static_cast<float>(cells))) continue;
    const float inside = std::clamp(position, 0.0F, static_cast<float>(cells - 1));
    const auto before = static_cast<int64_t>(inside);
    const float fraction = inside - static_cast<float>(before);
    result.add(before * cell_stride, 0.5F * (1 - fraction));
    result.add(std::min(before + 1, cells - 1) * cell_stride, 0.5F * fraction);
  }
  return result;
}

/// Calls visit(the image's features, taps, their count, the bin's offset in the output) for each bin of one RoI.
template <typename Visit>
void for_each_bin(const RoiSampling& sampling, int64_t roi, Visit visit) {
  const Level& level = sampling.levels[sampling.level_indices[roi]];
  const ImageShape& shape = level.shape;
  const float* box = &sampling.boxes[4 * roi];
  float* features = level.data + shape.offset(roi / (std::ssize(sampling.level_indices) / shape.batch), 0, 0);
  for (int64_t y = 0; y < sampling.bins; ++y) {
    const AxisTaps down = axis_taps(sampling, box[1], box[3], level.scale, y, shape.height, shape.offset(0, 1, 0));
    for (int64_t x = 0; x < sampling.bins; ++x) {
      const AxisTaps across = axis_taps(sampling, box[0], box[2], level.scale, x, shape.width, shape.channels);
      std::array<Tap, 16> taps;
      int64_t count = 0;
      for (const Tap& row : std::span(down.taps).first(down.count)) {
        for (const Tap& column : std::span(across.taps).first(across.count)) {
          taps[count++] = {row.offset + column.offset, row.weight * column.weight};
        }
      }
      visit(features, taps.data(), count, ((roi * sampling.bins + y) * sampling.bins + x) * shape.channels);
    }
  }
}

}  // namespace

void max_pool(const ImageShape& shape, const float* input, float* output, const Routines& routines) {
  const int64_t height = divide_up(shape.height, 2);
  const int64_t width = divide_up(shape.width, 2);
  run_tasks(shape.batch * height, 0, [&](int64_t line, float*) {
    for (int64_t x = 0; x < width; ++x) {
      routines.tile_maximum(input, shape.tile(line / height, line % height * 2 - 1, x * 2 - 1, 3, 3), shape.channels,
                            output + (line * width + x) * shape.channels);
    }
  });
}

void roi_align(const RoiSampling& sampling, float* output) {
  const int64_t channels = sampling.levels[0].shape.channels;
  run_tasks(std::ssize(sampling.level_indices), 0, [&](int64_t roi, float*) {
    for_each_bin(sampling, roi, [&](const float* features, const Tap* taps, int64_t count, int64_t bin) {
      sampling.routines->gather_taps(features, taps, count, channels, output + bin);
    });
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
    for (int64_t roi = index / slices * rois; roi < (index / slices + 1) * rois; ++roi) {
      for_each_bin(sampling, roi, [&](float* features, const Tap* taps, int64_t count, int64_t bin) {
        sampling.routines->scatter_taps(output_gradient + bin + first, taps, count, channels, features + first);
      });
    }
  });
}

}  // namespace lanner::kernels
