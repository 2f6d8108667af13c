#include "lanner/geometry/resample.h"

#include <algorithm>
#include <cmath>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// The first span that ends after `position`.
auto span_from(const std::vector<PixelSpan>& spans, int64_t position) {
  return std::ranges::upper_bound(spans, position, {}, &PixelSpan::end);
}

Rle warp_runs(const Rle& mask, const Affine& frame_from_image, Size size) {
  const std::vector<PixelSpan> source = rle_spans(mask);
  const Affine image_from_frame = frame_from_image.inverse();
  const auto covers = [&](int64_t x, int64_t y) {
    const Point at = image_from_frame.map({static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5});
    if (at.x < 0 || at.y < 0 || at.x >= mask.size.width || at.y >= mask.size.height) return false;
    const int64_t position = static_cast<int64_t>(at.x) * mask.size.height + static_cast<int64_t>(at.y);
    const auto span = span_from(source, position);
    return span != source.end() && span->begin <= position;
  };
  const Box reach = frame_from_image * rle_bounds(mask);
  const int64_t top = first_centre_from(reach.y1, size.height);
  const int64_t bottom = first_centre_from(reach.y2, size.height);
  std::vector<PixelSpan> spans;
  for (int64_t x = first_centre_from(reach.x1, size.width); x < first_centre_from(reach.x2, size.width); ++x) {
    for (int64_t y = top; y < bottom; ++y) {
      if (!covers(x, y)) continue;
      const int64_t position = x * size.height + y;
      if (spans.empty() || spans.back().end != position) spans.push_back({position, position});
      ++spans.back().end;
    }
  }
  return rle_from_spans(std::move(spans), size);
}

}  // namespace

Rle warp(const Mask& mask, const Affine& frame_from_image, Size size) {
  if (const auto* runs = std::get_if<Rle>(&mask)) return warp_runs(*runs, frame_from_image, size);
  Polygons parts = has_mask(mask) ? std::get<Polygons>(mask) : Polygons();
  for (Polygon& part : parts) {
    for (size_t i = 0; i + 1 < part.size(); i += 2) {
      const Point point = frame_from_image.map({part[i], part[i + 1]});
      part[i] = static_cast<float>(point.x);
      part[i + 1] = static_cast<float>(point.y);
    }
  }
  return rasterise(parts, size);
}

AxisWeights strided_weights(int cells, int stride, int first, int count, int pixels) {
  AxisWeights weights{cells};
  for (int cell = 0; cell < cells; ++cell) {
    const int begin = cell * stride + first;
    for (int pixel = begin; pixel < std::min(begin + count, pixels); ++pixel) {
      weights.taps.push_back({cell, pixel, 1 / static_cast<float>(count)});
    }
  }
  return weights;
}

AxisWeights roi_weights(int cells, float low, float high, int pixels) {
  const float cell_size = std::max(high - low, 1.0F) / static_cast<float>(cells);
  const float samples = std::ceil(cell_size);
  AxisWeights weights{cells};
  for (int cell = 0; cell < cells; ++cell) {
    for (int sample = 0; sample < static_cast<int>(samples); ++sample) {
      const float position =
          low + (static_cast<float>(cell) + (static_cast<float>(sample) + 0.5F) / samples) * cell_size;
      if (position < -1 || position > static_cast<float>(pixels)) continue;
      const float inside = std::clamp(position, 0.0F, static_cast<float>(pixels - 1));
      const auto before = static_cast<int>(inside);
      const float fraction = inside - static_cast<float>(before);
      weights.taps.push_back({cell, before, (1 - fraction) / samples});
      weights.taps.push_back({cell, std::min(before + 1, pixels - 1), fraction / samples});
    }
  }
  return weights;
}

void add_resampled(const Rle& mask, const AxisWeights& across, const AxisWeights& down, std::span<float> map) {
  const std::vector<PixelSpan> spans = rle_spans(mask);
  const int64_t height = mask.size.height;
  std::vector<AxisWeights::Tap> columns = across.taps;
  std::vector<AxisWeights::Tap> rows = down.taps;
  for (auto* taps : {&columns, &rows}) std::ranges::stable_sort(*taps, {}, &AxisWeights::Tap::pixel);
  for (const AxisWeights::Tap& column : columns) {
    const int64_t top = column.pixel * height;
    for (auto span = span_from(spans, top); span != spans.end() && span->begin < top + height; ++span) {
      auto row = std::ranges::lower_bound(rows, span->begin - top, {}, &AxisWeights::Tap::pixel);
      for (; row != rows.end() && row->pixel < span->end - top; ++row) {
        map[row->cell * across.cells + column.cell] += row->weight * column.weight;
      }
    }
  }
}

Rle paste(std::span<const float> map, Size cells, const Box& frame, Size image, const std::optional<Box>& window) {
  constexpr float threshold = 0.5F;
  // Only between the first and last row that pass the threshold can a column's colour change.
  const auto passes = [](float value) { return value > threshold; };
  const int64_t first = std::ranges::find_if(map, passes) - map.begin();
  const int64_t end = map.rend() - std::find_if(map.rbegin(), map.rend(), passes);
  if (first >= end) return rle_from_spans({}, image);
  const int64_t top_row = std::max<int64_t>(0, first / cells.width - 1);
  const int64_t bottom_row = std::min<int64_t>(cells.height - 1, (end - 1) / cells.width + 1);

  const double cell_height = double{frame.height()} / cells.height;
  std::vector<PixelSpan> spans;
  const Box limits = window.value_or(frame);
  const int64_t past_right = first_centre_from(std::min(frame.x2, limits.x2), image.width);
  for (int64_t x = first_centre_from(std::max(frame.x1, limits.x1), image.width); x < past_right; ++x) {
    const double position = (static_cast<double>(x) + 0.5 - frame.x1) / frame.width() * cells.width - 0.5;
    const double inside = std::clamp(position, 0.0, cells.width - 1.0);
    const auto left = static_cast<int64_t>(inside);
    const int64_t right = std::min<int64_t>(left + 1, cells.width - 1);
    const auto fraction = static_cast<float>(inside - static_cast<double>(left));
    const auto value = [&](int64_t row) {
      const float* line = &map[row * cells.width];
      return line[left] + fraction * (line[right] - line[left]);
    };
    const auto pixel = [&](double y) {
      return x * image.height +
             first_centre_from(std::min<double>(std::max<double>(y, limits.y1), limits.y2), image.height);
    };

    float above = value(top_row);
    int64_t begin = pixel(frame.y1);
    for (int64_t row = top_row + 1; row <= bottom_row; ++row) {
      const float below = value(row);
      if (passes(above) != passes(below)) {
        const float share = (threshold - above) / (below - above);
        const int64_t change =
            pixel(frame.y1 + (static_cast<double>(row) - 0.5 + (share >= 0 ? share : 0)) * cell_height);
        if (passes(above)) spans.push_back({begin, change});
        begin = change;
      }
      above = below;
    }
    if (passes(above)) spans.push_back({begin, pixel(frame.y2)});
  }
  return rle_from_spans(std::move(spans), image);
}

}  // namespace lanner
