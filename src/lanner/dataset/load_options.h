#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "lanner/base/units.h"

namespace lanner {

/// How to read a dataset. An empty text means "as the data says".
struct LoadOptions {
  std::string format;              ///< "coco", "voc", "yolo", "labelme" or "masks"
  std::string class_map;           ///< "FROM=TO,...", by id or name; TO may be "-" to leave a class out
  std::string images;              ///< the folder of the images, where they lie outside the dataset
  std::string box_format;          ///< "xywh", "xyxy" or "cxcywh"
  std::string exif;                ///< "apply" or "ignore", where sizes cannot tell
  std::string unlabelled;          ///< "background" or "skip": images with no label file
  std::array<uint8_t, 3> bands{};  ///< of a many-band TIFF, from 1
  bool crowd_as_objects = false;
  bool rescale_labels = false;
  double max_discard = 0.05;  ///< the share of images, and of objects, that repairs may drop

  // These change no result, so they are not among load_switches().
  bool labels_only = false;                   ///< look for no image; the result cannot be trained on
  int threads = 0;                            ///< 0 means one for each core, up to 16
  int64_t memory_bytes = 192 * mebibyte;      ///< for the images being decoded; a larger one is decoded alone
  int64_t image_memory_bytes = 2 * gibibyte;  ///< an image that needs more than this is refused
};

/// One of the LoadOptions as text, for command lines and saved recipes.
struct LoadSwitch {
  std::string_view name;         ///< as on the command line, without the dashes
  std::string_view placeholder;  ///< empty for a flag, whose values are "true" and "false"
  std::string_view help;
  /// Empty where the option is at its default.
  std::string (*get)(const LoadOptions&);
  /// Takes what `get` gives, the empty text included. Throws Error with Failure::usage for a bad value.
  void (*set)(LoadOptions&, const std::string&);
};

std::span<const LoadSwitch> load_switches();

}  // namespace lanner
