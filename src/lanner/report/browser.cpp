#include "lanner/report/browser.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {

void add_browser(Page& page, const Mistakes& mistakes, const Split& split, const std::vector<std::string>& class_names,
                 PixelRange range) {
  if (!mistakes.marked || mistakes.marked->empty()) return;
  constexpr double longest_side = 448;
  const int64_t count = std::ssize(*mistakes.marked);
  const double side = longest_side * std::min(1.0, std::sqrt(400.0 / static_cast<double>(count)));
  const auto rounded = [](double value, double parts) { return std::round(value * parts) / parts; };
  Json images = Json::array();
  for (const FaultyImage& image : *mistakes.marked) {
    const ImageFile& file = split.images.at(image.image_index).file;
    Json marks = Json::array();
    for (const auto& [fate, class_index, box, score] : image.marks)
      marks.push_back({fate, class_index, rounded(score, 100), rounded(box.x1, 2), rounded(box.y1, 2),
                       rounded(box.width(), 2), rounded(box.height(), 2)});
    std::string picture;
    try {
      picture =
          picture_url(picture_of(file, range, std::min<double>(side, std::max(file.size.width, file.size.height))),
                      most_browser_bytes / count);
    } catch (const Error&) {
      continue;
    }
    images.push_back({{"file", file.path.filename().string()},
                      {"size", {file.size.width, file.size.height}},
                      {"marks", std::move(marks)},
                      {"picture", std::move(picture)}});
  }
  page.section("Images");
  page.paragraph(
      fmt::format("{}, those with most mistakes first. Point at a box for its class and score.",
                  count == std::ssize(split.images)
                      ? "All " + count_of(count, "image")
                      : fmt::format("{} of the {}", format_count(count), count_of(std::ssize(split.images), "image"))));
  page.widget("browser", {{"fates", fate_names}, {"classes", class_names}, {"images", std::move(images)}});
}

double browser_seconds(const Split& split) {
  double seconds = 0;
  for (const LabelledImage& image : split.images)
    seconds += 0.005 + 6e-9 * static_cast<double>(pixel_count(image.file.size)) +
               5e-5 * static_cast<double>(image.objects.size());
  return seconds *
         std::min(1.0, static_cast<double>(Mistakes::most_marked_images) / static_cast<double>(split.images.size()));
}

}  // namespace lanner::report
