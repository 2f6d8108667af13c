#include "lanner/outlining/mask_cache.h"

#include <fmt/ranges.h>

#include "lanner/base/json.h"
#include "lanner/dataset/labels.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// It also rises when the same boxes would get other masks.
constexpr int mask_cache_version = 1;

}  // namespace

fs::path masks_file_of(const LabelledImage& image, PixelRange range, std::span<const Instance> boxes) {
  std::string key = fmt::format("{} {} {} {} {} {}", mask_cache_version, image.content_hash, image.file.orientation,
                                image.file.encoding.bands, range.low, range.high);
  for (const Instance& object : boxes) {
    const auto& [x1, y1, x2, y2] = object.box;
    key += fmt::format(" {:.2f}",
                       fmt::join(object.oriented ? outline_of(*object.oriented) : Polygon{x1, y1, x2, y2}, ","));
  }
  const std::string digest = sha256(key);
  return cache_folder() / "masks" / digest.substr(0, 2) / digest.substr(2, 30);
}

std::string masks_text(std::span<const Mask> masks) {
  Json list = Json::array();
  for (const Mask& mask : masks) {
    const Rle* rle = std::get_if<Rle>(&mask);
    list.push_back(rle != nullptr ? Json(format_rle_counts(rle->runs)) : Json(std::get<Polygons>(mask)));
  }
  return list.dump();
}

std::optional<std::vector<Mask>> masks_in(const std::string& text, size_t count, Size image) {
  std::vector<Mask> masks;
  try {
    for (const Json& one : Json::parse(text)) {
      if (one.is_array()) {
        masks.emplace_back(one.get<Polygons>());
        continue;
      }
      Rle rle{image, parse_rle_counts(one.get<std::string>()).value_or(std::vector<uint32_t>())};
      if (!rle_is_whole(rle)) return std::nullopt;
      masks.emplace_back(std::move(rle));
    }
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return masks.size() == count ? std::optional(std::move(masks)) : std::nullopt;
}

}  // namespace lanner
