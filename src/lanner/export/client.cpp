#include "lanner/export/client.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/full.h>
#include <opencv2/imgproc.hpp>

#include "lanner/kernels/parallel.h"

namespace lanner::exporting {
namespace {

Tensor colour_tensor(const std::array<float, 3>& colour) {
  return upload(std::vector(colour.begin(), colour.end()), at::kCPU, {3, 1, 1});
}

Tensor pixels_of(const cv::Mat& picture) { return batch_of(picture, {picture.cols, picture.rows}).pixels[0]; }

/// Float [3, H, W], less `colour`, and then padded with zeros.
Tensor planes_on(Size canvas, const Tensor& pixels, const Tensor& colour) {
  return at::constant_pad_nd(pixels.movedim(2, 0) - colour,
                             {0, canvas.width - pixels.size(1), 0, canvas.height - pixels.size(0)});
}

}  // namespace

Size client_size(const ExportForm& form, SizeRule rule, Size image) {
  if (form.profile == Profile::standard) return image;
  if (form.profile == Profile::epd) return resized(image, {epd::short_side, SizeRule::largest_side, Sizing::truncated});
  if (rule.resize == Resize::stretch) return form.canvas;
  // A fixed file's picture fills the canvas one way. A raw file's is no larger than in training.
  const Size usual = form.profile == Profile::raw ? resized(image, rule) : image;
  double scale = std::min(1.0 * form.canvas.width / usual.width, 1.0 * form.canvas.height / usual.height);
  if (form.profile == Profile::raw) scale = std::min(scale, 1.0);
  const auto side = [&](int pixels) { return std::max(1, static_cast<int>(std::lround(pixels * scale))); };
  return {side(usual.width), side(usual.height)};
}

cv::Mat client_picture(const ExportForm& form, const ModelDescription& model, const ImageFile& image) {
  const Size size = client_size(form, model.size, image.size);
  const double scale = std::max(1.0 * size.width / image.size.width, 1.0 * size.height / image.size.height);
  cv::Mat picture = decode_image(image, model.pixel_range, form.profile == Profile::fixed ? std::min(1.0, scale) : 1);
  if (size == Size{picture.cols, picture.rows}) return picture;
  const bool by_area = has_one_canvas(form.profile) && 2 * size.width <= picture.cols;
  cv::Mat fitted;
  cv::resize(picture, fitted, {size.width, size.height}, 0, 0, by_area ? cv::INTER_AREA : cv::INTER_LINEAR);
  return fitted;
}

Tensor client_input(const ExportForm& form, std::span<const cv::Mat> pictures, const std::array<float, 3>& padding) {
  if (form.profile == Profile::fixed) {
    Tensor images = at::full({form.batch, 3, form.canvas.height, form.canvas.width}, fixed_padding, at::kFloat);
    for (int64_t index = 0; const cv::Mat& picture : pictures)
      images[index++].narrow(1, 0, picture.rows).narrow(2, 0, picture.cols).copy_(pixels_of(picture).movedim(2, 0));
    return images;
  }
  Tensor pixels = pixels_of(pictures[0]);
  if (form.profile == Profile::standard) return pixels;
  if (form.profile == Profile::raw)
    return (planes_on(form.canvas, pixels / 255, colour_tensor(padding)) + colour_tensor(padding)).unsqueeze(0);
  const auto padded = [](int side) { return static_cast<int>(kernels::round_up(side, epd::side_multiple)); };
  return planes_on({padded(pictures[0].cols), padded(pictures[0].rows)}, pixels.flip(2), colour_tensor(epd::bgr_mean));
}

}  // namespace lanner::exporting
