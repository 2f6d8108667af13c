#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/dataset/edition.h"
#include "lanner/geometry/box.h"
#include "lanner/geometry/instance.h"
#include "lanner/imaging/decode.h"

namespace lanner {

/// A class is its name. `id` is the number that the user's own files give it.
struct Class {
  std::string name;
  int64_t id = 0;
  std::shared_ptr<const Skeleton> skeleton;  ///< null for a class without keypoints; its objects' poses share it

  bool operator==(const Class& other) const { return name == other.name && id == other.id; }
};

/// Stands in for the size of an image that was not looked at and whose labels declare none.
constexpr Size unknown_size{1 << 15, 1 << 15};

/// What an outline with four right angles stands for. Some tools write a box so, where they must write an outline.
enum class Rectangles : uint8_t { boxes_if_upright, boxes, outlines };

struct LabelledImage {
  ImageFile file;
  std::vector<Instance> objects;
  uint64_t content_hash = 0;  ///< of the file's bytes
  uint64_t scene = 0;         ///< the same for images that are near-duplicates; 0 for one that has none
  int position = 0;           ///< in the order of the label files, whatever the splits
  std::string id;             ///< in a COCO file; empty in other formats
  bool is_draft = false;      ///< its objects are a model's, and nobody has corrected them
  Rectangles rectangles = Rectangles::boxes_if_upright;
};

/// A file's `content_hash`, from its SHA-256 in hexadecimal.
inline uint64_t content_hash_of(const std::string& digest) { return std::stoull(digest.substr(0, 16), nullptr, 16); }

/// A region that several classes ignore counts once.
int64_t count_crowds(const LabelledImage& image);

struct Split {
  std::string name;  ///< "train", "val" or "test"
  std::vector<LabelledImage> images;
};

std::vector<const ImageFile*> files_of(const Split& split);

/// A checked dataset: every image decodes, and every object is usable.
struct Dataset {
  std::string format;
  fs::path root;
  std::vector<Class> classes;
  std::vector<Split> splits;  ///< none is empty
  PixelRange pixel_range;
  std::vector<fs::path> more_roots;  ///< of the DATA after the first
  Edition edition = Edition::latest;
  std::optional<Task> task;  ///< that was asked for

  /// Null where the dataset has no such split.
  const Split* find_split(std::string_view name) const;
};

/// For a message: from the dataset's root where the image lies below that, and otherwise whole.
std::string path_in(const Dataset& dataset, const ImageFile& image);

}  // namespace lanner
