#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/geometry/mask.h"
#include "lanner/metrics/coco.h"

namespace lanner {

using CocoId = std::variant<int64_t, std::string>;

/// Polygons keep the precision of the file, which decides pixels along their outline.
using CocoMask = std::variant<std::monostate, std::vector<std::vector<double>>, Rle>;

/// What evaluation needs of an image, a category, an annotation or a result. A null field is an absent one.
struct CocoRecord {
  std::string_view list;  ///< "images", "categories", "annotations", or empty where the file is one bare list
  int64_t position = 0;
  std::optional<CocoId> id;  ///< not read for annotations, which are known by position
  std::optional<CocoId> image_id;
  std::optional<CocoId> category_id;
  std::string name;  ///< `name` or `file_name`
  std::optional<CocoBox> box;
  std::optional<double> area;
  std::optional<double> score;
  bool crowd = false;
  Size size;      ///< of an image, where masks are read
  CocoMask mask;  ///< an Rle here is whole
};

Place place_of(const fs::path& file, const CocoRecord& record, std::string excerpt = {});

/// Hands over each record of a COCO file in turn. False if the file has neither annotations nor a bare list.
/// Throws `bad-json` or `bad-record`, with the line.
bool read_coco_records(const fs::path& file, const std::function<void(const CocoRecord&)>& take,
                       bool with_masks = false);

/// The same in two parts: this reads and indexes the file, and its result, which may be called once, does the rest.
using CocoSource = std::function<bool(const std::function<void(const CocoRecord&)>& take)>;
CocoSource open_coco_file(const fs::path& file, bool with_masks);

}  // namespace lanner
