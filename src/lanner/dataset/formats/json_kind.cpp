#include "lanner/dataset/formats/json_kind.h"

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

JsonKind guess_json_kind(const fs::path& file) {
  const std::string text = peek_file(file, 32 * kibibyte);
  const auto has = [&](std::string_view member) { return contains(text, '"' + std::string(member) + '"'); };
  if (trim(text).starts_with('[')) return JsonKind::list;
  if (has("shapes") && (has("imagePath") || has("points") || has("imageData") || has("flags")))
    return JsonKind::labelme;
  if ((has("images") && has("file_name")) || (has("category_id") && has("image_id")) ||
      (has("annotations") && has("categories"))) {
    return JsonKind::coco;
  }
  return JsonKind::unknown;
}

}  // namespace lanner
