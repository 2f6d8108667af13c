#pragma once

#include "lanner/metrics/bootstrap.h"
#include "lanner/metrics/mistakes.h"

// What sets several models apart on the same images.
namespace lanner {

struct ImageDifference {
  /// The objects that some hit and others do not, and the gap between the most and the fewest detections of no object.
  int64_t size = 0;
  std::vector<const FaultyImage*> by_run;
};

/// Up to `most` images in which they differ, the greatest difference first. It refers to their marked images.
std::vector<ImageDifference> differing_images(std::span<const Mistakes> runs, size_t most);

struct Contender {
  std::string name;
  Metric ap;
  ResampledAps resampled;
  double frames_per_second = 0;
};

struct Recommendation {
  std::optional<size_t> run;  ///< nothing where the images give no ground for a choice
  std::string sentence;
};

/// The one with the highest AP, unless another is close to it, within noise and clearly faster. `figure` names that AP.
Recommendation recommend(std::span<const Contender> runs, std::string_view figure, int64_t images);

}  // namespace lanner
