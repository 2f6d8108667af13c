#include "lanner/report/browser.h"

#include <fmt/format.h>

#include <numbers>
#include <numeric>

#include "lanner/base/units.h"
#include "lanner/geometry/shape.h"
#include "lanner/imaging/draw.h"
#include "lanner/imaging/sketch.h"

namespace lanner::report {
namespace {

/// So many of the first pictures are sharp enough to fill a laptop's screen.
constexpr int64_t sharp_pictures = 12;
constexpr double sharp_side = 960;
constexpr int64_t sharp_bytes = 128 * kibibyte;

double in_halves(double pixels) { return std::round(2 * pixels) / 2; }

std::string path_point(Point point) { return fmt::format("{} {}", in_halves(point.x), in_halves(point.y)); }

/// An object's finer shapes as SVG paths, for `drawnShape` in pages/figures.js. A dot is a line of no length.
/// `errors` lead from each point to where its `label`, if any, has it.
Json paths_json(const Instance& object, const Instance* label, Task task) {
  std::map<std::string, std::string> paths;
  if (task == Task::oriented && object.oriented) {
    for (const Point corner : corners_of(*object.oriented))
      paths["outline"] += (paths["outline"].empty() ? "M" : "L") + path_point(corner);
    return {{"outline", paths["outline"] + "Z"},
            {"degrees", std::lround(canonical(*object.oriented).radians * 180 / std::numbers::pi)}};
  }
  if (task == Task::keypoints && object.pose) {
    const Figure figure = shape_of(task).figure(object);
    for (const auto& [from, to] : figure.lines) paths["lines"] += "M" + path_point(from) + "L" + path_point(to);
    for (const Point dot : figure.dots) paths["dots"] += "M" + path_point(dot) + "h0";
    const std::span found(object.pose->points);
    for (size_t i = 0; label != nullptr && label->pose && i < std::min(found.size(), label->pose->points.size()); ++i) {
      if (const Keypoint& truth = label->pose->points[i]; truth.is_there() && found[i].is_there())
        paths["errors"] += "M" + path_point({found[i].x, found[i].y}) + "L" + path_point({truth.x, truth.y});
    }
  }
  for (const Polygon& part : has_masks(task) ? sketch_of(object.mask) : Polygons()) {
    for (size_t i = 0; i < part.size(); i += 2)
      paths["mask"] += (i == 0 ? "M" : "L") + path_point({part[i], part[i + 1]});
    paths["mask"] += "Z";
  }
  return paths;
}

/// Writes the marks of one split's images. Finer shapes end once they have taken their share of the page.
class MarkWriter {
 public:
  MarkWriter(const Split& split, Task task) : split_(split), task_(task), first_objects_(1) {
    for (const LabelledImage& image : split.images)
      first_objects_.push_back(first_objects_.back() + std::ssize(image.objects));
  }

  /// For `marksIn` in pages/figures.js. It is JSON as text, which takes a tenth of the memory.
  std::string text_of(const FaultyImage& image) {
    const std::vector<Instance>& labels = split_.images.at(image.image_index).objects;
    Json marks = Json::array();
    for (const Mark& mark : image.marks) {
      const int64_t index = mark.object - first_objects_[image.image_index];
      const Instance* label = index >= 0 && index < std::ssize(labels) ? &labels[index] : nullptr;
      const Instance own = mark.shapes ? *mark.shapes : Instance{mark.class_index, mark.box};
      if (mark.fate == Fate::missed) {
        marks.push_back({mark.fate, 0, nullptr, shape_json(label != nullptr ? *label : own)});
        continue;
      }
      marks.push_back({mark.fate, std::round(100.0 * mark.score) / 100,
                       shape_json(own, mark.fate == Fate::confused ? nullptr : label),
                       label != nullptr ? shape_json(*label) : Json()});
    }
    return marks.dump();
  }

  bool is_full() const { return path_bytes_ > 4 * mebibyte; }

 private:
  Json shape_json(const Instance& object, const Instance* label = nullptr) {
    const Box& box = object.box;
    Json shape{object.class_index, in_halves(box.x1), in_halves(box.y1), in_halves(box.width()),
               in_halves(box.height())};
    if (task_ == Task::boxes || is_full()) return shape;
    shape.push_back(paths_json(object, label, task_));
    path_bytes_ += std::ssize(shape.back().dump());
    return shape;
  }

  const Split& split_;
  Task task_;
  std::vector<int64_t> first_objects_;  ///< for each image, its first position in the truth
  int64_t path_bytes_ = 0;
};

/// Null if it cannot be read.
Json image_json(const JudgedImages& judged, int index, double side, int64_t most_bytes) {
  const ImageFile& file = judged.split.images.at(index).file;
  try {
    side = std::min<double>(side, std::max(file.size.width, file.size.height));
    return {{"file", file.path.filename().string()},
            {"size", {file.size.width, file.size.height}},
            {"picture", picture_url(picture_of(file, judged.range, side), most_bytes)}};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Json browser_json(const Evaluation& evaluation, const JudgedImages& judged, size_t most) {
  if (!evaluation.mistakes) return {};
  const Mistakes& mistakes = *evaluation.mistakes;
  std::span<const FaultyImage> shown = mistakes.marked ? *mistakes.marked : mistakes.worst;
  shown = shown.first(std::min(most, shown.size()));
  if (shown.empty()) return {};
  const double side = std::min(768.0, 448 * std::sqrt(400.0 / static_cast<double>(shown.size())));
  const int64_t bytes =
      std::min(64 * kibibyte, (most_browser_bytes - sharp_pictures * sharp_bytes) / std::ssize(shown));
  const Task task = evaluation.main_shape().task;
  MarkWriter writer(judged.split, task);
  Json images = Json::array();
  int64_t marks = 0;
  for (const FaultyImage& image : shown) {
    const bool is_sharp = std::ssize(images) < sharp_pictures;
    Json one = image_json(judged, image.image_index, is_sharp ? sharp_side : side, is_sharp ? sharp_bytes : bytes);
    if (one.is_null()) continue;
    one["marks"] = writer.text_of(image);
    marks += std::ssize(image.marks);
    images.push_back(std::move(one));
  }
  std::string note;
  if (images.size() < judged.split.images.size())
    note = fmt::format("These are the worst {} of {}. ", format_count(std::ssize(images)),
                       count_of(std::ssize(judged.split.images), "image"));
  if (!mistakes.marked) {
    note +=
        "The run was resumed after this evaluation, so its detections are drawn as plain boxes. `lanner eval RUN "
        "--report FILE.html` draws everything.";
  } else if (writer.is_full()) {
    note += "The last ones have only boxes, to keep the page small.";
  }
  return {{"fates", fate_names},
          {"classes", judged.class_names},
          {"images", std::move(images)},
          {"has_every_mark", marks == std::reduce(mistakes.counts.begin(), mistakes.counts.end())},
          {"note", note}};
}

void add_browser(Page& page, const Json& images) {
  if (images.is_null()) return;
  page.section("Images", Place::right);
  page.widget("browser", images);
  if (const std::string note = images.at("note"); !note.empty()) page.note(note);
}

double browser_seconds(const Split& split) {
  double seconds = 0;
  for (const LabelledImage& image : split.images)
    seconds += 0.005 + 6e-9 * static_cast<double>(pixel_count(image.file.size)) +
               5e-5 * static_cast<double>(image.objects.size());
  return seconds *
         std::min(1.0, static_cast<double>(Mistakes::most_marked_images) / static_cast<double>(split.images.size()));
}

void add_differences(Page& page, std::span<const ImageDifference> differences, const std::vector<std::string>& runs,
                     const JudgedImages& judged, Task task) {
  page.section("Where they differ most", Place::right);
  if (differences.empty())
    return page.paragraph("They find the same objects, and make as many mistakes, in every image.");
  MarkWriter writer(judged.split, task);
  Json images = Json::array();
  for (const ImageDifference& difference : differences) {
    Json one = image_json(judged, difference.by_run[0]->image_index, sharp_side, sharp_bytes);
    if (one.is_null()) continue;
    for (const FaultyImage* image : difference.by_run) one["marks"].push_back(writer.text_of(*image));
    images.push_back(std::move(one));
  }
  page.widget("differences",
              {{"fates", fate_names}, {"classes", judged.class_names}, {"runs", runs}, {"images", std::move(images)}});
}

}  // namespace lanner::report
