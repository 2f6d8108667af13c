#include "lanner/train/loader.h"

#include <numeric>

namespace lanner {
namespace {

/// Matching anchors takes about this much for each pixel of the canvas.
constexpr int64_t target_bytes_per_pixel = 4;

PrefetchLimits limits_of(const Plan& plan) {
  return {plan.workers, static_cast<size_t>(2 * plan.micro_batch + plan.workers), plan.loader_bytes};
}

Sample read_sample(const ImageFile& file, PixelRange range, const Placement& placement) {
  try {
    return {&file, placement, render(file, range, placement)};
  } catch (const Error& error) {
    return {.file = &file, .placement = placement, .unreadable = error};
  }
}

Loader::Job job_for(const ImageFile& file, SizeRule size, std::function<Sample()> make) {
  return {sample_bytes(file, size), 3 * pixel_count(canvas_for(file.size, size)), std::move(make)};
}

/// Which image each position of the stream shows.
class Order {
 public:
  struct Entry {
    const LabelledImage* image;
    int64_t position;
  };

  Order(std::span<const LabelledImage> images, const Recipe& recipe, int64_t first_step)
      : images_(images), recipe_(&recipe), next_step_(first_step) {}

  Entry next() {
    if (waiting_.empty()) begin_step();
    const Entry entry = waiting_.front();
    waiting_.pop_front();
    return entry;
  }

 private:
  void begin_step() {
    const int64_t first = next_step_++ * recipe_->batch;
    for (int64_t position = first; position < first + recipe_->batch; ++position) {
      if (const int64_t epoch = position / std::ssize(images_); std::exchange(epoch_, epoch) != epoch) {
        shuffled_.resize(images_.size());
        std::iota(shuffled_.begin(), shuffled_.end(), 0);
        Random(recipe_->seed, epoch, "order").shuffle(shuffled_);
      }
      waiting_.push_back({&images_[shuffled_[position % images_.size()]], position});
    }
    std::ranges::stable_sort(
        waiting_, {}, [&](const Entry& entry) { return canvas_for(entry.image->file.size, recipe_->model.size); });
  }

  std::span<const LabelledImage> images_;
  const Recipe* recipe_;
  int64_t next_step_;
  int64_t epoch_ = -1;
  std::vector<int> shuffled_;
  std::deque<Entry> waiting_;
};

}  // namespace

Scene scene_of(const LabelledImage& image, const Placement& placement, uint64_t seed, uint64_t position) {
  constexpr float smallest_side = 0.5F;
  constexpr float least_visible_share = 0.25F;
  Scene scene{.canvas = placement.canvas, .seed = seed, .position = position};
  for (const Object& object : image.objects) {
    const Box whole = placement.canvas_from_image * object.box;
    const Box box = clip(whole, placement.extent);
    if (box.width() < smallest_side || box.height() < smallest_side) continue;
    if (object.crowd || box.area() < least_visible_share * whole.area()) {
      scene.crowds.push_back(box);
    } else {
      scene.boxes.push_back(box);
      scene.class_indices.push_back(object.class_index);
    }
  }
  return scene;
}

int64_t sample_bytes(const ImageFile& image, SizeRule size) {
  return std::max(render_bytes(image, size), (3 + target_bytes_per_pixel) * pixel_count(canvas_for(image.size, size)));
}

std::unique_ptr<Loader> training_loader(std::span<const LabelledImage> images, const Recipe& recipe,
                                        const Detector& model, int64_t first_step, const Plan& plan) {
  auto source = [order = Order(images, recipe, first_step), &recipe, &model]() mutable {
    const Order::Entry entry = order.next();
    return job_for(entry.image->file, recipe.model.size, [entry, &recipe, &model] {
      const auto [image, position] = entry;
      const Placement placement =
          place(image->file.size, recipe.model.size, recipe.augmentations, Random(recipe.seed, position, "placement"));
      Sample sample = read_sample(image->file, recipe.model.pixel_range, placement);
      if (sample.unreadable) return sample;
      if (recipe.augmentations.color) jitter_color(sample.pixels, Random(recipe.seed, position, "color"));
      sample.targets = model.make_targets(scene_of(*image, placement, recipe.seed, position));
      return sample;
    });
  };
  return std::make_unique<Loader>(std::move(source), limits_of(plan));
}

std::unique_ptr<Loader> plain_loader(std::span<const ImageFile* const> images, const ModelDescription& model,
                                     const Plan& plan) {
  auto source = [images, &model]() mutable -> std::optional<Loader::Job> {
    if (images.empty()) return std::nullopt;
    const ImageFile& file = *images.front();
    images = images.subspan(1);
    return job_for(file, model.size, [&file, &model] {
      return read_sample(file, model.pixel_range, place(file.size, model.size, {}, {0, 0, ""}));
    });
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
    if (sample.unreadable) {
      on_unreadable(sample);
      continue;
    }
    if (!group.empty() && group[0].placement.canvas != sample.placement.canvas) flush();
    group.push_back(std::move(sample));
    if (std::ssize(group) == micro_batch) flush();
  }
  flush();
}

ImageBatch upload_images(std::span<const Sample> samples, Device device) {
  const Size canvas = samples[0].placement.canvas;
  const Tensor pixels = at::empty({std::ssize(samples), canvas.height, canvas.width, 3}, at::kByte);
  std::vector<float> extents;
  auto* to = pixels.data_ptr<uint8_t>();
  for (const Sample& sample : samples) {
    to = std::copy_n(sample.pixels.data, 3 * pixel_count(canvas), to);
    extents.push_back(static_cast<float>(sample.placement.extent.width));
    extents.push_back(static_cast<float>(sample.placement.extent.height));
  }
  return {pixels.to(device), upload(extents, device, {-1, 2})};
}

}  // namespace lanner
