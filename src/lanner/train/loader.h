#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "lanner/base/diagnostic.h"
#include "lanner/train/composition.h"
#include "lanner/train/plan.h"
#include "lanner/train/prefetcher.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// One image on its canvas.
struct Sample {
  const ImageFile* file = nullptr;  ///< its own image, or the one that could not be read
  Placement placement;
  cv::Mat pixels;
  std::unique_ptr<Targets> targets;  ///< only for training
  std::optional<Error> unreadable;   ///< if set, there are no pixels
  bool elsewhere = false;            ///< it is another rank's, and is empty
};

using Loader = Prefetcher<Sample>;

/// An upper bound on what the loader holds while it makes one sample of this image.
int64_t sample_bytes(const ImageFile& image, SizeRule size, const Augmentations& augmentations = {});

/// The endless stream of training samples, from `first_step` on. Each is a pure function of the images, the recipe and
/// its position. Each epoch is shuffled, and within a step the samples that share a canvas are neighbours.
/// Each of the plan's ranks makes a run of each step's samples, of whole norm groups. With `closing`, there is no
/// mosaic or mixup.
std::unique_ptr<Loader> training_loader(std::span<const LabelledImage> images, const Recipe& recipe,
                                        const Detector& model, int64_t first_step, const Plan& plan,
                                        bool closing = false);

/// What the stream's first samples are made of.
std::vector<Composition> first_compositions(std::span<const LabelledImage> images, const Recipe& recipe, int count);

/// The images in order, as they are.
std::unique_ptr<Loader> plain_loader(std::span<const ImageFile* const> images, const ModelDescription& model,
                                     const Plan& plan);

/// Takes `count` samples from the loader and hands them over in runs that share a canvas, of at most `micro_batch`.
void for_each_micro_batch(Loader& loader, int64_t count, int micro_batch,
                          const std::function<void(std::span<const Sample>)>& take,
                          const std::function<void(const Sample&)>& on_unreadable);

/// The samples share a canvas.
ImageBatch upload_images(std::span<const Sample> samples, Device device);

}  // namespace lanner
