#include "lanner/inference/batches.h"

#include "lanner/kernels/parallel.h"
#include "lanner/runtime/tensor.h"

namespace lanner {
namespace {

/// Matching anchors takes about this much for each pixel of the canvas.
constexpr int64_t target_bytes_per_pixel = 4;

Tensor upload_features(std::span<const Sample> samples, Device device) {
  const cv::Mat& first = samples[0].features;
  const Tensor features = transfer_buffer({std::ssize(samples), first.rows, first.cols}, at::kHalf, device);
  auto* to = static_cast<uint16_t*>(features.data_ptr());
  kernels::run_tasks(std::ssize(samples), 0, [&](int64_t index, float*) {
    std::copy_n(samples[index].features.ptr<uint16_t>(), first.total(), to + index * first.total());
  });
  return to_device_beside(features, device)
      .unflatten(2, {samples[0].placement.canvas.width / FrozenEncoder::stride, -1});
}

}  // namespace

PrefetchLimits limits_of(const Plan& plan, int empty_samples) {
  return {plan.workers, static_cast<size_t>(2 * plan.micro_batch + plan.workers + empty_samples), plan.loader_bytes};
}

Sample read_sample(const ImageFile& file, const Placement& placement,
                   const std::function<cv::Mat(const ImageFile*&)>& read) {
  const ImageFile* reading = &file;
  try {
    return {&file, placement, read(reading)};
  } catch (const Error& error) {
    return {.file = reading, .placement = placement, .unreadable = error};
  }
}

int64_t sample_bytes(const ImageFile& image, SizeRule size, const Augmentations& augmentations) {
  const int64_t pixels = pixel_count(canvas_for(image.size, size));
  const int64_t second_picture = augmentations.mixup ? 3 * pixels : 0;
  const double zoom = std::max(Augmentations::largest_zoom, largest_zoom(augmentations));
  return second_picture + std::max(render_bytes(image, size, zoom), (3 + target_bytes_per_pixel) * pixels);
}

std::unique_ptr<Loader> plain_loader(std::span<const ImageFile* const> images, const ModelDescription& model,
                                     const Plan& plan) {
  auto source = [images, &model]() mutable -> std::optional<Loader::Request> {
    if (images.empty()) return std::nullopt;
    const ImageFile& file = *images.front();
    images = images.subspan(1);
    const Placement placement = place(file.size, model.size, {}, {0, 0, ""});
    const auto make = [&file, &model, placement] {
      return read_sample(file, placement,
                         [&](const ImageFile*&) { return render(file, model.pixel_range, placement); });
    };
    return Loader::Request{sample_bytes(file, model.size), 3 * pixel_count(placement.canvas), make};
  };
  return std::make_unique<Loader>(std::move(source), limits_of(plan));
}

void for_each_micro_batch(Loader& loader, int64_t count, int micro_batch,
                          const std::function<void(std::span<const Sample>)>& take,
                          const std::function<void(const Sample&)>& on_unreadable) {
  std::vector<Sample> group;
  const auto flush = [&] {
    if (!group.empty()) take(group);
    group.clear();
  };
  for (int64_t i = 0; i < count; ++i) {
    Sample sample = loader.next();
    if (sample.elsewhere) continue;
    if (sample.unreadable) {
      on_unreadable(sample);
      continue;
    }
    sample.finish_now();
    if (!group.empty() && group[0].placement.canvas != sample.placement.canvas) flush();
    group.push_back(std::move(sample));
    if (std::ssize(group) == micro_batch) flush();
  }
  flush();
}

ImageBatch upload_images(std::span<const Sample> samples, Device device) {
  const Size canvas = samples[0].placement.canvas;
  const Tensor pixels = transfer_buffer({std::ssize(samples), canvas.height, canvas.width, 3}, at::kByte, device);
  std::vector<float> extents;
  auto* to = pixels.data_ptr<uint8_t>();
  for (const Sample& sample : samples) {
    to = std::copy_n(sample.pixels.data, 3 * pixel_count(canvas), to);
    extents.push_back(static_cast<float>(sample.placement.extent.width));
    extents.push_back(static_cast<float>(sample.placement.extent.height));
  }
  ImageBatch images{to_device_beside(pixels, device), upload(extents, device, {-1, 2})};
  if (!samples[0].features.empty()) images.features = upload_features(samples, device);
  return images;
}

}  // namespace lanner
