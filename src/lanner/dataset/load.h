#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/load_options.h"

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

/// Finds the format of a folder, label file or archive, reads it, and checks every label and image in one pass.
/// `more_data` join it, by the names of their classes.
/// Faults in the data are in the result. Throws Error only where there is no dataset to speak of.
Inspection inspect_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer,
                           std::span<const fs::path> more_data = {});

/// Gives the warnings and notes to the observer, and returns the errors.
Diagnostics report_warnings(const Inspection& inspection, const Observer& observer);

/// The dataset of inspect_dataset. Warnings and notes go to the observer, and all errors are thrown as one Error.
Dataset load_dataset(const fs::path& data, const LoadOptions& options, const Observer& observer,
                     std::span<const fs::path> more_data = {});

/// Draws the labels on a sample of each split, chosen so that every class appears, and on the flagged images, with
/// what is wrong in red. `take` gets each picture, as RGB, and a name for it.
void draw_previews(const Inspection& inspection, double longest_side, const Observer& observer,
                   const std::function<void(const std::string&, const cv::Mat&)>& take);

/// The same, as files. Pictures that an earlier preview left in `folder` are replaced. Returns the files written.
std::vector<fs::path> write_previews(const Inspection& inspection, const fs::path& folder, const Observer& observer);

}  // namespace lanner
