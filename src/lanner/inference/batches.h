#pragma once

#include <memory>
#include <span>

#include "lanner/imaging/augment.h"
#include "lanner/inference/plan.h"
#include "lanner/inference/prefetcher.h"
#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner {

/// One image on its canvas.
struct Sample {
  const ImageFile* file = nullptr;  ///< its own image, or the one that could not be read
  Placement placement;
  cv::Mat pixels;
  std::unique_ptr<Targets> targets;  ///< only for training
  int64_t objects = 0;               ///< that those targets were made from
  std::optional<Error> unreadable;   ///< if set, there are no pixels
  bool elsewhere = false;            ///< it is another rank's, and is empty
  cv::Mat features;                  ///< a FrozenEncoder's, if they are known: 16-bit [rows, columns x channels]
  /// The part of making it that needs tensors, and so must wait for the thread that takes it.
  std::function<void(Sample&)> finish;

  void finish_now() {
    if (const auto own = std::exchange(finish, {})) own(*this);
  }
};

using Loader = Prefetcher<Sample>;

/// An upper bound on what the loader holds while it makes one sample of this image.
int64_t sample_bytes(const ImageFile& image, SizeRule size, const Augmentations& augmentations = {});

/// How far a plan's loader reads ahead. `empty_samples` are those of other ranks.
PrefetchLimits limits_of(const Plan& plan, int empty_samples = 0);

/// What `read` gives, or its error. It is given the image being read, to change if it goes on to another.
Sample read_sample(const ImageFile& file, const Placement& placement,
                   const std::function<cv::Mat(const ImageFile*&)>& read);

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
