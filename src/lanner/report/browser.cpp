#include "lanner/report/browser.h"

#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/imaging/draw.h"

namespace lanner::report {
namespace {

constexpr int browser_side = 448;

constexpr std::string_view browser_script = R"(
const colours = ["#2ec27e", "#e01b24", "#f5c211", "#f06ec8", "#9141ac", "#ff7800"], size = 12;
const choice = (any, names) => make("select", {onchange: () => show(0)},
  ...[any, ...names].map((name, index) => make("option", {value: index - 1}, name.replace("_", " "))));
const fate = choice("any image", data.fates), name = choice("any class", data.classes);
const place = make("span"), grid = make("div", {className: "grid gallery"});
let first = 0;
function show(from) {
  const fits = mark => (fate.value < 0 || mark[0] == fate.value) && (name.value < 0 || mark[1] == name.value);
  const images = data.images.filter(image => (fate.value < 0 && name.value < 0) || image.marks.some(fits));
  if (from < 0 || (from > 0 && from >= images.length)) return;
  first = from;
  place.textContent = images.length ? `${first + 1} to ${Math.min(first + size, images.length)} of ${images.length}` : "no such image";
  grid.replaceChildren(...images.slice(first, first + size).map(image => {
    const marks = image.marks.filter(fits);
    const counts = data.fates.map((words, index) => [words.replace("_", " "), marks.filter(mark => mark[0] == index).length]);
    return figureOf(image.picture, [0, 0, ...image.size],
      marks.map(([own, index, score, ...box]) => ({box, colour: colours[own], title: `${data.fates[own]}: ${data.classes[index]} ${score || ""}`})),
      [image.file, ...counts.filter(pair => pair[1]).map(pair => pair.join(" "))].join(" · "));
  }));
}
root.append(make("div", {className: "bar"}, fate, name, make("button", {onclick: () => show(first - size)}, "Previous"),
  make("button", {onclick: () => show(first + size)}, "Next"), place), grid);
show(0);
)";

}  // namespace

void add_browser(Page& page, const Mistakes& mistakes, const Split& split, const std::vector<std::string>& class_names,
                 PixelRange range) {
  if (!mistakes.marked || mistakes.marked->empty()) return;
  const int64_t count = std::ssize(*mistakes.marked);
  const double side = std::min<double>(browser_side, browser_side * std::sqrt(400.0 / static_cast<double>(count)));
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
          picture_address(picture_of(file, range, std::min<double>(side, std::max(file.size.width, file.size.height))),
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
  page.widget({{"fates", fate_names}, {"classes", class_names}, {"images", std::move(images)}}, browser_script);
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
