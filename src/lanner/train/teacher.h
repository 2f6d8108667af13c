#pragma once

#include "lanner/train/sample_source.h"
#include "lanner/train/view_features.h"

namespace lanner {

/// The recipe of the model on a FrozenEncoder whose features teach this one's. It sees each image once, at the same
/// size, so the cache serves a run of that model too.
Recipe teaching_recipe(const Recipe& pupil);

/// A FrozenEncoder's features of a job's training images, for the crops of a model that learns them.
class Teacher {
 public:
  /// Loads the job's `teacher_file`. The job's images must outlive it.
  Teacher(const Job& job, Device device, const Execution& execution);

  /// Encodes the largest picture, and forecasts the time for all.
  void rehearse(const Plan& plan, Forecast& forecast) const;
  void open(const Plan& plan);
  /// Gets the features into the cache.
  void prepare(RunContext& run, Recoveries& recoveries);

  /// A crop, without its targets. Its pixels come from the picture that the teacher saw, which needs no decoding. Each
  /// cell has the teacher's token there, less the mean token; or zeros where there is none. Thread-safe.
  Sample sample(const Composition& crop) const;

 private:
  /// The part of a view that one piece of a crop shows.
  struct Part {
    Sample seen;  ///< with no file where the teacher has not seen the image
    Affine from_crop;
    Size extent;
  };

  Part part_for(const Composition::Piece& piece) const;
  /// Float [tokens, channels].
  cv::Mat tokens_of(const Sample& seen) const;
  cv::Mat features_for(const Composition& crop, std::span<const Part> parts) const;
  void assemble(Sample& sample, Composition crop, std::span<Part> parts) const;

  Job job_;  ///< with the teaching recipe
  int channels_;
  Device device_;
  Views views_;
  std::unique_ptr<Detector> model_;
  std::unique_ptr<ViewFeatures> features_;
  std::map<const LabelledImage*, int64_t> taught_;  ///< the number of each one's view
  cv::Mat mean_token_;
};

}  // namespace lanner
