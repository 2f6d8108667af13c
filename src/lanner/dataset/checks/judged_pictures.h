#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/checks/likeness.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// A dataset's validation and test pictures, for telling whether a picture with no labels would give one away.
class JudgedPictures {
 public:
  /// The dataset must outlive it.
  JudgedPictures(const Dataset& dataset, const LoadOptions& options, const Observer& observer);

  /// One that this picture is a copy of, or a neighbouring frame of; or null. All pictures of a fixed camera are alike,
  /// so it must also be much nearer to that one than the training pictures are.
  const ImageFile* near(const Thumbnail& thumbnail, uint64_t content_hash) const;

 private:
  struct Judged {
    const LabelledImage* image;
    Thumbnail thumbnail;
    uint64_t hash;
    double greatest_gap;  ///< of a picture that is near
  };

  std::vector<Judged> judged_;
};

}  // namespace lanner
