#include "lanner/train/inference.h"

#include <fmt/format.h>

#include <map>

#include "lanner/train/loader.h"

namespace lanner {
namespace {

std::vector<std::vector<Found>> detect_batch(const Inference& inference, std::span<const Sample> samples) {
  const Detections detections =
      inference.model.detect(upload_images(samples, Device(inference.plan.device)), inference.plan.execution);
  const Tensor boxes = download(detections.boxes);
  const Tensor scores = download(detections.scores);
  const Tensor classes = download(detections.class_indices);
  const Tensor counts = download(detections.counts);
  std::vector<std::vector<Found>> found(samples.size());
  for (int64_t image = 0; image < std::ssize(samples); ++image) {
    const Affine image_from_canvas = samples[image].placement.canvas_from_image.inverse();
    const int64_t first = image * scores.size(1);
    for (int64_t row = first; row < first + values_of<int64_t>(counts)[image]; ++row) {
      const auto corners = values_of<float>(boxes).subspan(4 * row, 4);
      const Box box = image_from_canvas * Box{corners[0], corners[1], corners[2], corners[3]};
      found[image].push_back({static_cast<int>(values_of<int64_t>(classes)[row]), values_of<float>(scores)[row],
                              clip(box, samples[image].file->size)});
    }
  }
  return found;
}

}  // namespace

void stop_if_asked(const Observer& observer) {
  if (!observer.stop_requested()) return;
  fail(Failure::stopped, "stopped", "stopped on request", "run the same command again to go on from here");
}

std::vector<std::vector<Found>> detect_images(const Inference& inference, std::span<const ImageFile* const> images,
                                              const Observer& observer) {
  std::map<const ImageFile*, size_t> index_of;
  for (const ImageFile* image : images) index_of.emplace(image, index_of.size());
  std::vector<const ImageFile*> by_canvas(images.begin(), images.end());
  std::ranges::stable_sort(by_canvas, {},
                           [&](const ImageFile* image) { return canvas_for(image->size, inference.description.size); });

  std::vector<std::vector<Found>> found(images.size());
  size_t done = 0;
  const auto report = [&](size_t more) {
    done += more;
    observer.progress({"evaluating", static_cast<double>(done) / static_cast<double>(images.size()),
                       fmt::format("{}/{}", done, images.size())});
  };
  const auto loader = plain_loader(by_canvas, inference.description, inference.plan);
  for_each_micro_batch(
      *loader, std::ssize(images), inference.plan.micro_batch,
      [&](std::span<const Sample> samples) {
        stop_if_asked(observer);
        auto results = detect_batch(inference, samples);
        for (size_t i = 0; i < samples.size(); ++i) found[index_of.at(samples[i].file)] = std::move(results[i]);
        report(samples.size());
      },
      [&](const Sample& sample) {
        inference.on_unreadable(*sample.file, sample.unreadable.value());
        report(1);
      });
  return found;
}

Metrics evaluate_split(const Inference& inference, const Split& split, const std::vector<Class>& classes,
                       const Observer& observer) {
  std::vector<const ImageFile*> files;
  for (const LabelledImage& image : split.images) files.push_back(&image.file);
  std::vector<int> index_in_data;
  for (const Class& own : inference.description.classes) {
    index_in_data.push_back(static_cast<int>(std::ranges::find(classes, own.name, &Class::name) - classes.begin()));
  }
  std::vector<ScoredObject> detections;
  int image = 0;
  for (const std::vector<Found>& found : detect_images(inference, files, observer)) {
    for (const auto& [class_index, score, box] : found) {
      if (index_in_data[class_index] < std::ssize(classes))
        detections.push_back({image, index_in_data[class_index], coco_box(box), score});
    }
    ++image;
  }
  return evaluate_boxes(truth_of(split), detections, static_cast<int>(classes.size()));
}

}  // namespace lanner
