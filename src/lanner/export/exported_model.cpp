#include "lanner/export/exported_model.h"

#include <ATen/ops/constant_pad_nd.h>
#include <fmt/format.h>
#include <opencv2/imgproc.hpp>

#include "lanner/export/rows.h"
#include "lanner/export/session.h"
#include "lanner/geometry/resample.h"
#include "lanner/machine/probe.h"
#include "lanner/models/catalog.h"
#include "lanner/models/layers/dense.h"
#include "lanner/runtime/host.h"

namespace lanner {
namespace {

Tensor colour_tensor(const std::array<float, 3>& colour) {
  return upload(std::vector(colour.begin(), colour.end()), at::kCPU, {3, 1, 1});
}

/// Float [3, H, W], less `colour`, and then padded with zeros.
Tensor planes_on(Size canvas, const Tensor& pixels, const Tensor& colour) {
  return at::constant_pad_nd(pixels.movedim(2, 0) - colour,
                             {0, canvas.width - pixels.size(1), 0, canvas.height - pixels.size(0)});
}

}  // namespace

ExportedModel::ExportedModel(std::string_view bytes, const fs::path& file, int threads) {
  if (threads == 0) threads = available_cpus();
  prepare_host(threads);
  session_ = std::make_unique<exporting::Session>(bytes, file, threads);
  Metadata metadata = session_->metadata();
  description_ = description_from(metadata, file);
  const auto* profile = std::ranges::find(profile_names, metadata["profile"]);
  if (profile == profile_names.end()) {
    fail(Failure::refused, "newer-format",
         fmt::format("{} has a profile that this Lanner does not know", file.string()), "update Lanner",
         {.file = file});
  }
  form_.profile = static_cast<Profile>(profile - profile_names.begin());
  if (form_.profile != Profile::raw) return;
  const std::vector<int64_t> shape = session_->input_shape();
  form_.canvas = {static_cast<int>(shape.at(3)), static_cast<int>(shape.at(2))};
  chooser_ = spec_called(description_.name, file).build(description_);
}

ExportedModel::~ExportedModel() = default;

Size ExportedModel::client_size(Size image) const {
  if (form_.profile == Profile::standard) return image;
  if (form_.profile == Profile::epd)
    return resized(image, {epd::short_side, SizeRule::largest_side, Sizing::truncated});
  if (description_.size.resize == Resize::stretch) return form_.canvas;
  const Size usual = resized(image, description_.size);
  const double scale =
      std::min({1.0, 1.0 * form_.canvas.width / usual.width, 1.0 * form_.canvas.height / usual.height});
  const auto side = [&](int pixels) { return std::max(1, static_cast<int>(std::lround(pixels * scale))); };
  return {side(usual.width), side(usual.height)};
}

exporting::Rows ExportedModel::rows_in(const cv::Mat& picture, int64_t detection_limit) const {
  const at::NoGradGuard no_gradient;
  const Size size{picture.cols, picture.rows};
  const Tensor pixels = exporting::batch_of(picture, size).pixels[0];
  if (form_.profile == Profile::raw) {
    const auto& model = dynamic_cast<const OneStage&>(*chooser_);
    const Tensor padding = colour_tensor(padding_rgb(model.pixel_scaling()));
    auto outputs = session_->run((planes_on(form_.canvas, pixels / 255, padding) + padding).unsqueeze(0));
    CellPredictions cells;
    for (const auto& [name, field] : cell_fields) cells.*field = outputs[name];
    ImageBatch images = exporting::batch_of(picture, form_.canvas);
    images.detection_limit = detection_limit;
    return exporting::used_rows(model.choose(cells, images, {}), images, {}, size);
  }
  const bool for_epd = form_.profile == Profile::epd;
  const auto padded = [](int side) {
    return (side + epd::side_multiple - 1) / epd::side_multiple * epd::side_multiple;
  };
  auto outputs = session_->run(
      for_epd ? planes_on({padded(size.width), padded(size.height)}, pixels.flip(2), colour_tensor(epd::bgr_mean))
              : pixels);
  exporting::Rows rows{outputs.at("boxes"), outputs.at("labels"), outputs.at("scores"), outputs["masks"]};
  if (for_epd) rows.labels = rows.labels - std::ssize(epd::first_labels);
  if (for_epd && rows.masks.defined()) rows.masks = rows.masks.squeeze(1);
  return rows;
}

std::vector<Instance> ExportedModel::found_in(const cv::Mat& picture, Size image, const DetectOptions& options) const {
  const auto [boxes, labels, scores, masks] = rows_in(picture, options.detection_limit);
  const Affine image_from_picture = Affine::stretch(image, {picture.cols, picture.rows});
  std::vector<Instance> found;
  for (int64_t row = 0; row < scores.size(0) && scores[row].item<float>() >= options.min_score; ++row) {
    const Box box = image_from_picture * box_at(download(boxes), row);
    Instance& one = found.emplace_back(
        Instance{.class_index = labels[row].item<int>(), .box = clip(box, image), .score = scores[row].item<float>()});
    TORCH_CHECK(one.class_index >= 0 && one.class_index < std::ssize(description_.classes), "a label is out of range");
    if (!masks.defined()) continue;
    const auto side = static_cast<int>(masks.size(1));
    one.mask = paste(values_of<float>(download(masks[row])), {side, side}, box, image);
  }
  return found;
}

void ExportedModel::detect_each(std::span<const ImageFile* const> images, const DetectOptions& options,
                                const Observer& observer, const TakeDetections& take) const {
  for (size_t i = 0; i < images.size(); ++i) {
    stop_if_asked(observer);
    const ImageFile& image = *images[i];
    cv::Mat picture;
    try {
      picture = decode_image(image, description_.pixel_range);
    } catch (const Error& error) {
      options.on_unreadable(image, error);
    }
    if (const Size size = client_size(image.size); !picture.empty() && size != image.size) {
      const bool by_area = form_.profile == Profile::raw && 2 * size.width <= picture.cols;
      cv::resize(cv::Mat(picture), picture, {size.width, size.height}, 0, 0,
                 by_area ? cv::INTER_AREA : cv::INTER_LINEAR);
    }
    take(i, picture.empty() ? std::vector<Instance>() : found_in(picture, image.size, options));
    observer.progress({"evaluating", static_cast<double>(i + 1) / static_cast<double>(images.size()),
                       fmt::format("{}/{}", i + 1, images.size())});
  }
}

}  // namespace lanner
