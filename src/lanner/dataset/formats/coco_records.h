#pragma once

#include <array>
#include <functional>
#include <optional>
#include <variant>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/geometry/instance.h"

namespace lanner {

// The one parser of COCO's JSON. A dataset's reader repairs what it can of the result; evaluation refuses every flaw.

using CocoId = std::variant<int64_t, std::string>;

/// 7 and "7" have the same text.
std::string id_text(const CocoId& id);

enum class CocoList : uint8_t { images, categories, annotations, bare };

/// A field that is not as COCO has it.
struct CocoFlaw {
  enum class Kind : uint8_t {
    irregular,   ///< the record holds what the field seems to mean, or NaN
    unreadable,  ///< the record is without the field
    broken_rle,  ///< the same, for runs that do not cover their size
  };

  Kind kind = Kind::unreadable;
  std::string_view key;   ///< empty for the record as a whole
  std::string_view rule;  ///< such as "iscrowd must be 0 or 1"
  std::string excerpt;
};

/// An image, a category, an annotation or a result. A null field is an absent one. Evaluation needs `Real` to be
/// double, since the file's own precision decides the pixels along an outline.
template <typename Real>
struct CocoRecord {
  CocoList list = CocoList::bare;
  int64_t position = 0;      ///< -1 where the list is no list
  std::optional<CocoId> id;  ///< not read for annotations, which are known by position
  std::string name;          ///< a category's `name`, or an image's `file_name` or else `coco_url`
  std::string file;          ///< these two are a row's of predictions.json, in place of ids
  std::string class_name;
  std::string supercategory;
  std::optional<double> width;
  std::optional<double> height;

  std::optional<CocoId> image_id;
  std::optional<CocoId> category_id;
  std::optional<std::array<Real, 4>> box;
  std::optional<double> area;
  std::optional<double> score;
  bool crowd = false;
  std::variant<std::monostate, std::vector<std::vector<Real>>, Rle> mask;  ///< an Rle is whole, and no polygon is empty

  // These are read only with `finer_shapes`.
  std::vector<Real> keypoints;  ///< as written, of any length; NaN for what is no number
  std::optional<double> num_keypoints;
  std::optional<std::array<Real, 5>> obb;  ///< centre, sides, and degrees clockwise
  SkeletonLists skeleton;                  ///< a category's

  std::vector<CocoFlaw> flaws;
  std::vector<std::pair<std::string, std::string>> other_fields;  ///< names and texts, if they are asked for
};

/// Such as "annotations", or empty for a bare list.
std::string_view name_of(CocoList list);
Place place_of(const fs::path& file, CocoList list, int64_t position, std::string excerpt = {});

struct CocoReading {
  bool segmentations = true;  ///< whether they and the sizes of images are read
  bool results = false;       ///< the file may be one bare list
  bool other_fields = false;  ///< those of the file itself come as a record of no list
  bool finer_shapes = false;
};

/// Hands over each record in turn, which `take` may empty. Memory does not grow with the file. False if the file has
/// neither annotations nor a bare list. Throws as stream_json does.
template <typename Real>
bool read_coco_records(const fs::path& file, CocoReading reading, const std::function<void(CocoRecord<Real>&)>& take);

}  // namespace lanner
