#include "lanner/report/audit_page.h"

#include <fmt/format.h>

#include <map>

#include "lanner/base/units.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

constexpr size_t most_drawn_suspects = 3000;

/// The suspect with as much again around it, in whole pixels.
Box crop_around(const Suspect& suspect) {
  const Box& a = suspect.box;
  const Box& b = suspect.kind == Suspect::Kind::spurious ? a : suspect.suggested_box;
  const Box both{std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
  const float reach = std::max({both.width(), both.height(), 32.0F});
  const Size size = suspect.image->file.size;
  // At the image's border it moves inward, so that it stays square.
  const auto centre = [&](float middle, int side) {
    return std::max(reach, std::min(middle, static_cast<float>(side) - reach));
  };
  const float x = centre((both.x1 + both.x2) / 2, size.width);
  const float y = centre((both.y1 + both.y2) / 2, size.height);
  return clip(Box{std::floor(x - reach), std::floor(y - reach), std::ceil(x + reach), std::ceil(y + reach)}, size);
}

Json picture_json(const Suspect& suspect, const Dataset& dataset, const cv::Mat& whole, int64_t most_bytes) {
  constexpr int longest_side = 480;
  const Box crop = crop_around(suspect);
  const cv::Mat part = whole(cv::Rect(cv::Point2f(crop.x1, crop.y1), cv::Point2f(crop.x2, crop.y2)));
  Json others = Json::array();
  for (const Instance& object : suspect.image->objects) {
    const Box& box = object.box;
    if (intersection_area(box, crop) == 0 || (box == suspect.box && object.class_index == suspect.class_index) ||
        others.size() == 50)
      continue;
    others.push_back({dataset.classes[object.class_index].name, std::lround(box.x1), std::lround(box.y1),
                      std::lround(box.width()), std::lround(box.height())});
  }
  return {{"picture",
           picture_url(with_long_side(part, std::min(longest_side, std::max(part.cols, part.rows))), most_bytes)},
          {"crop", {crop.x1, crop.y1, crop.width(), crop.height()}},
          {"others", std::move(others)}};
}

}  // namespace

void add_suspects(Page& page, const Dataset& dataset, std::span<const Suspect> suspects, const Json& document) {
  page.section("Suspects");
  if (suspects.empty()) return page.paragraph("No label looks wrong.");
  const size_t count = std::min(suspects.size(), most_drawn_suspects);
  std::map<const LabelledImage*, std::vector<size_t>> by_image;
  for (size_t i = 0; i < count; ++i) by_image[suspects[i].image].push_back(i);
  std::vector<Json> pictures(count);
  for (const auto& [image, indices] : by_image) {
    const cv::Mat whole = decode_image(image->file, dataset.pixel_range);
    for (const size_t i : indices)
      pictures[i] = picture_json(suspects[i], dataset, whole, 24 * mebibyte / static_cast<int64_t>(count));
  }
  std::vector<std::string> names;
  for (const Class& one : dataset.classes) names.push_back(one.name);
  page.note(fmt::format(
      "The most probable come first{}. Nothing changes until you save your decisions and run `lanner convert DATA "
      "--apply "
      "decisions.json --to coco --out mended`, which writes a corrected copy.",
      count < suspects.size() ? fmt::format(", and the first {} are drawn", format_count(static_cast<int64_t>(count)))
                              : ""));
  page.widget("audit", {{"key", "lanner audit " + sha256(json_text(document, -1))},
                        {"kinds", Suspect::kind_names},
                        {"classes", names},
                        {"audit", document},
                        {"pictures", pictures}});
}

}  // namespace lanner::report
