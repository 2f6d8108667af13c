#pragma once

#include "lanner/dataset/checks/likeness.h"

namespace lanner {

/// Pictures that someone has been shown, for telling how like them another one is.
class SeenPictures {
 public:
  void add(uint64_t id, const Thumbnail& thumbnail);

  struct Match {
    uint64_t id = 0;
    Facing facing;
    double likeness = 0;  ///< the thumbnails' correlation, with the other picture so turned
  };
  /// The most alike of those from the `first` on, or one of no likeness. The picture itself is passed over.
  Match nearest(uint64_t id, const Thumbnail& thumbnail, size_t first = 0) const;
  size_t count() const { return seen_.size(); }

 private:
  struct Seen {
    uint64_t id;
    uint64_t hash;
    Thumbnail thumbnail;
  };

  std::vector<Seen> seen_;
};

/// From this likeness on, a picture may be the next frame of a video, or from the same fixed camera.
constexpr double alike_from = 0.96;

/// Whether `one`, so turned, differs from `other` only as a copy does that was resized, compressed or brightened.
/// A small object that has moved before a fixed camera makes it another picture. Both are 8-bit RGB.
bool is_near_copy(const cv::Mat& one, Facing facing, const cv::Mat& other);

/// The long side at which those are enough.
constexpr int near_copy_side = 384;

}  // namespace lanner
