#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// An image worth a look, with what was found in it.
struct FlaggedImage {
  struct Mark {
    std::string_view code;
    Box box;  ///< as written, in pixels; empty for a problem with the whole image
  };

  LabelledImage image;
  std::vector<Mark> marks;
};

/// All that one pass over a dataset finds.
struct Inspection {
  Dataset dataset;  ///< fit to train on only where no diagnostic is an error
  Diagnostics diagnostics;
  std::vector<FlaggedImage> flagged;  ///< the first few for each code

  bool refused() const { return !diagnostics.empty() && diagnostics.front().severity == Severity::error; }
};

}  // namespace lanner
