#include "lanner/imaging/value_spans.h"

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

namespace lanner {
namespace {

/// A region that holds a square of this side is something in the scene, however little of the picture it is.
constexpr int patch_side = 4;

/// What a dead or saturated pixel reads, and what programs write where they have no value.
bool is_filler(float value) {
  constexpr std::array fillers{0.0F, 1023.0F, 4095.0F, 16383.0F, 32767.0F, 65535.0F, -9999.0F, -32767.0F, -32768.0F};
  return std::ranges::find(fillers, value) != fillers.end() || std::abs(value) > 1e30F;
}

/// Visits each colour of each strip of rows, as floats. Strips overlap, so that every patch lies whole in one.
void for_each_strip(const cv::Mat& samples, const auto& visit) {
  constexpr int rows = 16;
  cv::Mat stored;
  cv::Mat_<float> strip;
  for (int top = 0; top < samples.rows; top += rows - patch_side + 1) {
    for (int colour = 0; colour < (samples.channels() > 2 ? 3 : 1); ++colour) {
      cv::extractChannel(samples.rowRange(top, std::min(top + rows, samples.rows)), stored, colour);
      stored.convertTo(strip, CV_32F);
      visit(strip);
    }
  }
}

/// Of the values that `counts` holds for: all but a thousandth at each end, and all that fill a patch.
ValueSpan bulk_of(const cv::Mat& samples, std::vector<float> sorted, const auto& counts) {
  std::erase_if(sorted, std::not_fn(counts));
  const size_t rare = std::max(sorted.size() / 1000, std::min<size_t>(patch_side * patch_side, sorted.size() / 20));
  ValueSpan bulk = sorted.empty() ? ValueSpan() : ValueSpan{sorted[rare], sorted[sorted.size() - 1 - rare]};
  const cv::Mat patch = cv::Mat::ones(patch_side, patch_side, CV_8U);
  constexpr float lowest = std::numeric_limits<float>::lowest();
  cv::Mat_<float> bright;
  cv::Mat_<float> dark;
  for_each_strip(samples, [&](const cv::Mat_<float>& strip) {
    bright.create(strip.size());
    dark.create(strip.size());
    for (size_t i = 0; i < strip.total(); ++i) {
      const float value = strip[0][i];
      const bool is_counted = counts(value);
      bright[0][i] = is_counted ? value : lowest;
      dark[0][i] = is_counted ? -value : lowest;
    }
    const auto highest_patch = [&](cv::Mat_<float>& plane) {
      cv::erode(plane, plane, patch, {-1, -1}, 1, cv::BORDER_CONSTANT, lowest);
      return *std::max_element(plane[0], plane[0] + plane.total());
    };
    bulk.add({-highest_patch(dark), highest_patch(bright)});
  });
  return bulk;
}

/// Whether a value is no further from a span than so many times its width.
bool is_near(float value, ValueSpan span, double widths) {
  return value >= span.low - widths * span.width() && value <= span.high + widths * span.width();
}

}  // namespace

ValueSpans value_spans_of(const cv::Mat& samples, float no_data) {
  const auto is_valid = [&](float value) { return std::isfinite(value) && value != no_data; };
  const std::vector<float> sorted = sorted_sample(samples, no_data);
  ValueSpan bulk = bulk_of(samples, sorted, [&](float value) { return is_valid(value) && !is_filler(value); });
  // Beside a single value, as in a drawing, a wide region of 0 is the ground.
  if (bulk.low == bulk.high) bulk = bulk_of(samples, sorted, is_valid);
  ValueSpans spans;
  for_each_strip(samples, [&](const cv::Mat_<float>& strip) {
    for (const float value : std::span(strip[0], strip.total())) {
      if (!is_valid(value)) continue;
      spans.valid.add({value, value});
      if (!bulk.empty() && is_near(value, bulk, 1)) spans.scene.add({value, value});
    }
  });
  return spans;
}

PixelRange robust_range(std::span<const ValueSpans> pictures) {
  ValueSpan valid;
  std::vector<float> lows;
  std::vector<float> highs;
  for (const auto& [own, scene] : pictures) {
    valid.add(own);
    if (scene.empty()) continue;
    lows.push_back(scene.low);
    highs.push_back(scene.high);
  }
  std::ranges::sort(lows);
  std::ranges::sort(highs, std::greater());
  ValueSpan range;
  if (!lows.empty()) {
    const size_t few = (lows.size() + 12) / 20;
    const ValueSpan usual{lows[few], highs[few]};
    const auto belongs = [&](float value) { return usual.width() == 0 || is_near(value, usual, 4); };
    range = {*std::ranges::find_if(lows, belongs), *std::ranges::find_if(highs, belongs)};
  }
  if (valid.empty()) return {.is_measured = true};
  if (range.width() <= 0) return {valid.low, valid.high, true};
  const double margin = range.width() / 8;
  return {static_cast<float>(std::max<double>(range.low - margin, valid.low)),
          static_cast<float>(std::min<double>(range.high + margin, valid.high)), true};
}

}  // namespace lanner
