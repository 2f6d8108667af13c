#pragma once

#include <set>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// What to do about an image that was sound before step 1 and cannot be read now.
class MissingImages {
 public:
  explicit MissingImages(const Dataset& dataset);

  /// Throws `data-unavailable` (Failure::stopped) if other images fail too, as when a drive has dropped out.
  /// Otherwise the run can go on without this one. True the first time that an image is left out.
  bool leave_out(const ImageFile& image, const Error& error);

 private:
  std::vector<const ImageFile*> images_;
  std::set<const ImageFile*> left_out_;
};

}  // namespace lanner
