#include "lanner/imaging/pixels.h"

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <vector>

namespace lanner {
namespace {

bool has_alpha(const cv::Mat& samples) { return samples.channels() % 2 == 0; }

/// A camera's whole scale, such as 12 bits or 0 to 1, where the picture uses a fair part of it. Otherwise, as for a
/// thermal picture, its own span. A few stuck pixels change neither.
PixelRange own_range(const cv::Mat& samples, float no_data) {
  const std::vector<float> values = sorted_sample(samples, no_data);
  if (values.empty()) return {};
  const size_t outliers = values.size() / 1000;
  PixelRange span{values[outliers], values[values.size() - 1 - outliers]};
  if (span.low == span.high) span = {values.front(), values.back()};
  const bool are_floats = samples.depth() == CV_32F;
  for (const float scale : {are_floats ? 1.0F : 255.0F, 255.0F, 1023.0F, 4095.0F, 16383.0F, 65535.0F}) {
    const float slack = are_floats ? scale / 20 : 0;
    if (span.high > scale + slack) continue;
    const bool suits = span.low >= -slack && (span.high - span.low >= scale / 8 || span.low == span.high);
    return suits ? PixelRange{0, scale} : span;
  }
  return span;
}

cv::Mat in_eight_bits(cv::Mat& samples, PixelRange range, float no_data) {
  if (!range.is_known()) range = own_range(samples, no_data);
  make_finite(samples);
  const double gain = range.high > range.low ? 255.0 / (range.high - range.low) : 1;
  cv::Mat pixels;
  samples.convertTo(pixels, CV_8U, gain, -range.low * gain);
  for (int y = 0; has_alpha(samples) && y < samples.rows; ++y) {
    cv::Mat alpha;
    cv::extractChannel(samples.row(y), alpha, samples.channels() - 1);
    alpha.convertTo(alpha, CV_8U, samples.depth() == CV_16U ? 1.0 / 257 : 255);
    cv::insertChannel(alpha, pixels.row(y), samples.channels() - 1);
  }
  return pixels;
}

/// Lays 8-bit pixels with alpha on a plain ground. An alpha that is the same everywhere is a channel that nobody set.
void flatten(cv::Mat& pixels) {
  const int colours = pixels.channels() - 1;
  const auto for_each_pixel = [&](const auto& visit) {
    for (int y = 0; y < pixels.rows; ++y) {
      for (uint8_t* pixel = pixels.ptr(y); pixel < pixels.ptr(y) + pixels.cols * pixels.elemSize();
           pixel += colours + 1)
        visit(pixel, pixel[colours]);
    }
  };
  constexpr int nearly_white = 224;
  int64_t shown = 0;
  int64_t shown_white = 0;
  bool varies = false;
  for_each_pixel([&, first = pixels.data[colours]](const uint8_t* pixel, int alpha) {
    varies |= alpha != first;
    shown += alpha;
    shown_white += *std::min_element(pixel, pixel + colours) >= nearly_white ? alpha : 0;
  });
  if (!varies) return;
  const int ground = 4 * shown_white > 3 * shown ? 0 : 255;
  for_each_pixel([&](uint8_t* pixel, int alpha) {
    for (int i = 0; i < colours; ++i) pixel[i] = (pixel[i] * alpha + ground * (255 - alpha) + 127) / 255;
  });
}

}  // namespace

void make_finite(cv::Mat& samples) {
  if (samples.depth() != CV_32F) return;
  samples.reshape(1).forEach<float>([](float& value, const int*) { value = std::isfinite(value) ? value : 0; });
}

std::vector<float> sorted_sample(const cv::Mat& samples, float no_data) {
  constexpr int most_a_side = 256;
  cv::Mat grid;
  cv::resize(samples, grid, {std::min(samples.cols, most_a_side), std::min(samples.rows, most_a_side)}, 0, 0,
             cv::INTER_NEAREST);
  grid.reshape(1, static_cast<int>(grid.total())).colRange(0, samples.channels() > 2 ? 3 : 1).convertTo(grid, CV_32F);
  std::vector<float> values(grid.begin<float>(), grid.end<float>());
  std::erase_if(values, [&](float value) { return !std::isfinite(value) || value == no_data; });
  std::ranges::sort(values);
  return values;
}

cv::Mat as_rgb(cv::Mat samples, PixelRange range, float no_data) {
  if (samples.depth() != CV_8U) samples = in_eight_bits(samples, range, no_data);
  if (has_alpha(samples)) flatten(samples);
  if (samples.channels() == 2) cv::extractChannel(samples, samples, 0);
  if (samples.channels() != 3)
    cv::cvtColor(samples, samples, samples.channels() == 1 ? cv::COLOR_GRAY2RGB : cv::COLOR_RGBA2RGB);
  return samples;
}

}  // namespace lanner
