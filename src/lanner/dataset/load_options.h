#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/units.h"
#include "lanner/dataset/edition.h"
#include "lanner/geometry/instance.h"

namespace lanner {

/// Each side is an id or a name.
struct ClassRule {
  std::string from;
  std::string to;
};

/// As the target of a rule, this leaves a class out.
constexpr std::string_view no_class = "-";

/// How to read a dataset. An empty text means "as the data says".
struct LoadOptions {
  std::string format;                         ///< such as "coco"; formats/formats.h has them all
  std::vector<ClassRule> class_rules;         ///< of --class-map
  std::string images;                         ///< the folder of the images, where they lie outside the dataset
  std::string box_format;                     ///< "xywh", "xyxy" or "cxcywh"
  std::string exif;                           ///< "apply" or "ignore", where sizes cannot tell
  std::string unlabelled;                     ///< "background" or "skip": images with no label file
  std::array<uint8_t, 3> bands{};             ///< of a many-band TIFF, from 1
  std::vector<std::string> unlabelled_paths;  ///< for `train` alone: pictures and videos with no labels, to learn from
  bool crowd_as_objects = false;
  bool rescale_labels = false;
  /// The one finer shape to keep. Oriented boxes are then made of masks and boxes. By default, all that there are.
  std::optional<Task> task;
  double max_discard = 0.05;  ///< the share of images, and of objects, that repairs may drop

  // These change no result, so a run does not save them.
  bool labels_only = false;                   ///< look for no image; the result cannot be trained on
  int threads = 0;                            ///< 0 means one for each core, up to 16
  int64_t memory_bytes = 192 * mebibyte;      ///< for the images being decoded; a larger one is decoded alone
  int64_t image_memory_bytes = 2 * gibibyte;  ///< an image that needs more than this is refused

  // No option sets these.
  Edition edition = Edition::latest;
  bool keeps_leaks = false;  ///< for data that is only judged on, whose splits stay as its files have them
};

/// Its `class_rules`, with names trimmed and composed. Throws `bad-data-option`.
std::vector<ClassRule> class_rules_of(const LoadOptions& options);

/// The option that gives these rules, ready to paste into a shell.
std::string class_map_option(const std::vector<ClassRule>& rules);

}  // namespace lanner
