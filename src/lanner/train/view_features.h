#pragma once

#include <map>

#include "lanner/inference/batches.h"
#include "lanner/train/feature_cache.h"
#include "lanner/train/views.h"

namespace lanner {

/// Whether a job's training views are encoded in 8 bits: under a time limit, where that is allowed.
bool encodes_in_8_bits(const Job& job, bool on_cpu);

/// Whether its validation images are encoded exactly. A model that was chosen for its rate in 8 bits has no choice,
/// and a short run would lose more by the time than 8 bits can cost it.
bool judges_exactly(const Job& job, bool has_8_bits);

/// What a view's features are for, which decides their arithmetic.
enum class ViewUse : uint8_t {
  training,           ///< exact ones if the cache has them, and else 8 bits where the job has that
  judging,            ///< exact ones
  judging_in_8_bits,  ///< only for a job that has that
};

/// The share of a split's images whose view with this number the cache has, from the encoder that the job would have
/// with this recipe. It looks at a sample, and reads no features.
double cached_share(const Job& job, const Recipe& recipe, const Split& split, int64_t number, bool on_cpu);

/// A picture's features. It is encoded alone, so that no batch changes a bit of them.
cv::Mat features_of(const FrozenEncoder& encoder, const cv::Mat& pixels, const Placement& placement, Device device,
                    const Execution& execution, bool int8);

/// The features of a job's views and validation images: read from the cache where it has them, and else computed.
class ViewFeatures {
 public:
  /// What `look` finds of a view: the name of a sound file, or else its picture, if that can be read and stored.
  struct Finding {
    Composition view;
    ViewUse use = ViewUse::judging;
    std::string name;
    cv::Mat pixels;
  };

  /// The model's weights are loaded. It, the job and the views must outlive this.
  ViewFeatures(const Job& job, Views& views, Detector& model, const Plan& plan);

  Views& views() { return views_; }
  bool has_8_bits() const { return !int8_encoder_.empty(); }

  /// Protects the view's files from this run's own writes.
  void keep(const Composition& view, ViewUse use);
  /// Thread-safe.
  Finding look(const Composition& view, ViewUse use) const;
  /// Makes a finding's features ready for samples, by computing and storing them if need be. False if they are not.
  /// No loader may be making samples meanwhile.
  bool store(const Finding& finding);
  int64_t stored_count() const { return std::ssize(sound_); }
  /// Why the cache takes no more, once that is so.
  const std::optional<std::string>& refusal() const { return refusal_; }

  /// One of the Views' crops, without its targets. Thread-safe.
  Sample crop_sample(const Composition& crop) const;
  /// The same for a whole view.
  Sample whole_sample(const Composition& view, ViewUse use) const;
  /// In place of plain_loader, for some of the job's images as they are.
  std::unique_ptr<Loader> validation_loader(std::span<const ImageFile* const> images, const Plan& plan,
                                            ViewUse use = ViewUse::judging) const;

 private:
  /// Under which the view may be stored, best first. Features that it computes go under the last.
  std::vector<std::string> names_of(const Composition& view, ViewUse use) const;
  bool computes_in_8_bits(ViewUse use) const { return has_8_bits() && use != ViewUse::judging; }
  Encoded encode(const Composition& view, bool in_8_bits, const cv::Mat& pixels) const;
  /// `sample` has all but its pixels and features.
  Sample filled(Sample sample, const Composition& view, ViewUse use, const Composition* crop) const;

  const Job& job_;
  const FrozenEncoder& encoder_;
  Device device_;
  Execution execution_;
  Views& views_;
  std::string exact_encoder_;
  std::string int8_encoder_;                    ///< empty if it is not used
  std::map<std::string, std::string> aliases_;  ///< of those two, until the cache has been told
  mutable FeatureCache cache_;
  std::set<std::string> sound_;
  std::optional<std::string> refusal_;
  std::map<const ImageFile*, const LabelledImage*> validation_images_;  ///< or with no validation, the training images
};

}  // namespace lanner
