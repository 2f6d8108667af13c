#pragma once

#include <memory>
#include <span>

#include "lanner/imaging/picture_cache.h"
#include "lanner/inference/batches.h"
#include "lanner/inference/detection.h"
#include "lanner/train/composition.h"
#include "lanner/train/order.h"
#include "lanner/train/recipe.h"

namespace lanner {

class Learner;
class Recoveries;
struct RunContext;

/// Where a run's samples come from: its images, crops of them, or crops of their cached views. The planner, the loader,
/// the run and its validation know only this.
class SampleSource {
 public:
  /// Both must outlive it.
  SampleSource(std::span<const LabelledImage> images, const Recipe& recipe) : images_(images), recipe_(&recipe) {}
  virtual ~SampleSource() = default;

  std::span<const LabelledImage> images() const { return images_; }
  const Recipe& recipe() const { return *recipe_; }

  // For the planner.

  /// The canvases of training samples: the largest, and the mean of their pixels.
  virtual Size largest_canvas() const = 0;
  virtual double mean_pixels() const = 0;
  /// So many at a time are worth trying, however large the images are.
  virtual int least_micro_batch() const { return 1; }
  /// The channels of the features that come with a sample's pixels; 0 for none.
  virtual int64_t feature_channels(const Detector& /*model*/) const { return 0; }
  /// Loads what it keeps on the device beside the model, before the plan is rehearsed.
  virtual void load(Device /*device*/, const Execution& /*execution*/) {}
  /// Does the worst case of the work that `prepare` will do, and forecasts its times.
  virtual void rehearse(const Job& /*job*/, const Learner& /*learner*/, const Plan& /*plan*/,
                        Forecast& /*forecast*/) const {}
  /// The share of that work for a split's first views that no earlier run has done.
  virtual double unprepared_share(const Job& /*job*/, const Split& /*split*/, bool /*on_cpu*/) const { return 0; }

  // For the run.

  /// Once, with the model's weights loaded, before any sample is read. The job and the model must outlive it.
  virtual void open(const Job& job, Detector& model, const Plan& plan) = 0;
  /// The work before step 1, which leaves `ending_seconds` of a time limit. Gives what it adds to each evaluation.
  virtual double prepare(RunContext& /*run*/, Recoveries& /*recoveries*/, double /*ending_seconds*/) { return 0; }

  // For the loaders, on any thread.

  virtual Composition compose(const Draw& draw, const Augmentations& augmentations) const = 0;
  /// Without its targets.
  virtual Sample read(const Composition& composition) const = 0;
  /// The augmentations whose memory `read` may need.
  virtual Augmentations painted_with(const Composition& composition) const { return composition.augmentations; }
  /// Some of the job's images, as they are.
  virtual std::unique_ptr<Loader> validation_loader(std::span<const ImageFile* const> files,
                                                    const Plan& plan) const = 0;
  /// Once it is prepared: the same with features in 8 bits, where the run's weights may predict so; else empty.
  virtual MakeLoader validation_loader_in_8_bits() const { return {}; }

 protected:
  std::span<const LabelledImage> images_;
  const Recipe* recipe_;
};

/// Each sample is painted from its images' files.
class ImageSource final : public SampleSource {
 public:
  /// Decoded images stay in memory, up to `picture_bytes` of them.
  ImageSource(std::span<const LabelledImage> images, const Recipe& recipe, int64_t picture_bytes = 0);

  Size largest_canvas() const override;
  double mean_pixels() const override;
  void open(const Job& job, Detector& model, const Plan& plan) override;
  Composition compose(const Draw& draw, const Augmentations& augmentations) const override;
  Sample read(const Composition& composition) const override;
  std::unique_ptr<Loader> validation_loader(std::span<const ImageFile* const> files, const Plan& plan) const override;

 private:
  std::unique_ptr<PictureCache> pictures_;
};

/// The one that the job's recipe calls for. The job must outlive it.
std::unique_ptr<SampleSource> sample_source(const Job& job);

}  // namespace lanner
