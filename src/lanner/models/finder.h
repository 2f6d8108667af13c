#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/models/description.h"

namespace lanner {

/// An object that a model found, in its image's own pixels.
struct Found {
  int class_index = 0;  ///< into the model's classes
  float score = 0;
  Box box;
  std::optional<Rle> mask;
};

struct Search {
  /// Called for an image that cannot be read. It throws, or the image counts as having no detections.
  std::function<void(const ImageFile&, const Error&)> on_unreadable;
  int64_t least_rows = 0;  ///< raises the limit on an image's detections to this, where the model allows it
  double least_score = 0;
};

/// Takes an image's index and its detections, best first.
using TakeFound = std::function<void(size_t, std::vector<Found>)>;

/// What finds objects in image files: weights in LibTorch, or an exported file in ONNX Runtime.
class Finder {
 public:
  virtual ~Finder() = default;

  virtual const ModelDescription& description() const = 0;
  /// Hands over each image once, in any order. Throws `stopped` when the observer asks.
  virtual void find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& observer,
                         const TakeFound& take) const = 0;
};

}  // namespace lanner
