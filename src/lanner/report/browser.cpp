#include "lanner/report/browser.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/geometry/shape.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

/// Of the worst images, so that the page stays small.
constexpr size_t most_path_bytes = 4 << 20;

/// As SVG has it, in halves of pixels. A dot is a line of no length.
std::string path_of(std::span<const std::array<Point, 2>> lines, std::span<const Point> dots, bool joins) {
  const auto text = [](Point point) {
    return fmt::format("{} {}", std::round(2 * point.x) / 2, std::round(2 * point.y) / 2);
  };
  std::string path;
  for (const auto& [from, to] : lines) path += (joins && !path.empty() ? "" : "M" + text(from)) + "L" + text(to);
  for (const Point dot : dots) path += "M" + text(dot) + "h0";
  return path;
}

/// See annotatedFigure in pages/ui.js.
Json paths_json(const Instance& object) {
  if (object.oriented) return {{"outline", path_of(shape_of(Task::oriented).figure(object).lines, {}, true)}};
  const Figure figure = shape_of(Task::keypoints).figure(object);
  return {{"lines", path_of(figure.lines, {}, false)}, {"dots", path_of({}, figure.dots, false)}};
}

}  // namespace

void add_browser(Page& page, const Mistakes& mistakes, const Split& split, const std::vector<std::string>& class_names,
                 PixelRange range) {
  if (!mistakes.marked || mistakes.marked->empty()) return;
  constexpr double longest_side = 448;
  const int64_t count = std::ssize(*mistakes.marked);
  const double side = longest_side * std::min(1.0, std::sqrt(400.0 / static_cast<double>(count)));
  const auto rounded = [](double value, double parts) { return std::round(value * parts) / parts; };
  Json images = Json::array();
  size_t path_bytes = 0;
  bool has_points = false;
  for (const FaultyImage& image : *mistakes.marked) {
    const ImageFile& file = split.images.at(image.image_index).file;
    Json marks = Json::array();
    for (const auto& [fate, class_index, box, score, shapes] : image.marks) {
      marks.push_back({fate, class_index, rounded(score, 100), rounded(box.x1, 2), rounded(box.y1, 2),
                       rounded(box.width(), 2), rounded(box.height(), 2)});
      if (!shapes || path_bytes > most_path_bytes) continue;
      has_points |= shapes->pose != nullptr;
      marks.back().push_back(paths_json(*shapes));
      path_bytes += marks.back().back().dump().size();
    }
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
      fmt::format("{}, those with most mistakes first{}. Point at a box for its class and score.",
                  count == std::ssize(split.images)
                      ? "All " + count_of(count, "image")
                      : fmt::format("{} of the {}", format_count(count), count_of(std::ssize(split.images), "image")),
                  has_points ? ", and then those with the poorest points" : ""));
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
