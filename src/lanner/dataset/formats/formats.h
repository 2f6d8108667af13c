#pragma once

#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/image_finder.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// What a reader is given. Paths are absolute.
struct Source {
  fs::path root;        ///< the dataset's folder
  fs::path file;        ///< the one file that the user named, if any
  fs::path image_root;  ///< where to look for images that are not where the labels say
  const LoadOptions& options;
  const Observer& observer;
  Folders& folders;

  /// The named file, or every file below the root, with this suffix.
  std::vector<fs::path> files_ending(std::string_view suffix) const;
};

/// A reader that finds nothing of its format returns no records and records no error.
struct Format {
  std::string_view name;
  Labels (*read)(const Source&, Findings&);
};

/// Where two formats are equally complete, the earlier is taken.
std::span<const Format> formats();

Labels read_coco(const Source& source, Findings& findings);
Labels read_labelme(const Source& source, Findings& findings);
Labels read_voc(const Source& source, Findings& findings);
Labels read_yolo(const Source& source, Findings& findings);
Labels read_masks(const Source& source, Findings& findings);

/// Reads the most complete format that the source holds. Throws `no-dataset` where it holds none.
Labels read_labels(const Source& source, Findings& findings);

}  // namespace lanner
