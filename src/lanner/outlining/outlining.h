#pragma once

#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/inference/plan.h"

namespace lanner {

/// Gives a mask to each object that lacks one, crowds aside, and marks those as made. Each picture's masks go to the
/// cache at once, so work that is stopped goes on from there.
class Outlining {
 public:
  /// Takes what the cache has. The splits must outlive it, and stay as they are.
  Outlining(const std::vector<Split*>& splits, PixelRange range);

  int64_t objects() const { return objects_; }
  /// The pictures that the cache lacks.
  int64_t waiting() const;

  /// Outlines those within the resources. A team's ranks call it together, and share the work.
  void finish(const Resources& resources, const Observer& observer);
  /// For a plan: gives their objects ellipses instead.
  void guess();

 private:
  struct Picture {
    LabelledImage* image;
    std::vector<size_t> indices;  ///< of its objects that lacked a mask
    fs::path file;                ///< in the cache
    bool is_done = false;

    std::vector<Instance> objects() const;
    void give(std::vector<Mask> masks);
  };

  void outline(std::span<Picture* const> pictures, const Resources& resources, const Observer& observer) const;
  void exchange(Team& team);

  PixelRange range_;
  std::vector<Picture> pictures_;
  int64_t objects_ = 0;
};

}  // namespace lanner
