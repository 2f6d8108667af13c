#include "lanner/dataset/formats/yolo_shapes.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct PointShape {
  size_t count = 0;
  size_t stride = 0;
};

std::optional<PointShape> point_shape_of(const YoloSettings& settings) {
  const std::vector<double>& n = settings.point_shape;
  if (n.size() != 2 || !(n[0] >= 1 && n[0] <= limits::keypoints && n[0] == std::floor(n[0])) ||
      (n[1] != 2 && n[1] != 3))
    return std::nullopt;
  return PointShape{static_cast<size_t>(n[0]), static_cast<size_t>(n[1])};
}

/// A class may name fewer points than the rows have. The lists that all classes share then serve as far as they can.
Skeleton skeleton_for(const ClassEntry& entry, const YoloSettings& settings, const Skeleton& shared,
                      Findings& findings) {
  auto own = settings.lists_by_class.find(entry.key);
  if (own == settings.lists_by_class.end()) own = settings.lists_by_class.find(entry.name);
  if (own == settings.lists_by_class.end() || own->second.names.empty()) return shared;
  Skeleton skeleton = skeleton_from(own->second, {.file = settings.file}, findings);
  const auto count = static_cast<int>(skeleton.size());
  if (skeleton.size() > shared.size()) return skeleton;
  if (skeleton.sigmas.empty() && !shared.sigmas.empty())
    skeleton.sigmas.assign(shared.sigmas.begin(), shared.sigmas.begin() + count);
  if (skeleton.mirror.empty() && !shared.mirror.empty() &&
      *std::max_element(shared.mirror.begin(), shared.mirror.begin() + count) < count)
    skeleton.mirror.assign(shared.mirror.begin(), shared.mirror.begin() + count);
  if (skeleton.edges.empty() && skeleton.size() == shared.size()) skeleton.edges = shared.edges;
  return skeleton;
}

void declare_skeletons(Reader& reader, const YoloSettings& settings, size_t count) {
  SkeletonLists lists = settings.shared_lists;
  const std::vector<std::string> names = std::exchange(lists.names, numbered_points(count));
  if (names.size() == count) lists.names = names;
  const Skeleton shared = skeleton_from(lists, {.file = settings.file}, reader.findings);
  for (ClassEntry& entry : reader.labels.classes) {
    entry.skeleton = skeleton_for(entry, settings, shared, reader.findings);
    if (entry.skeleton.size() > count || (!names.empty() && names.size() != count)) {
      fail(Failure::refused, "bad-yaml", "the dataset's YAML file cannot be read",
           "name as many points as `kpt_shape` says",
           {.file = settings.file,
            .excerpt = fmt::format("`kpt_names` does not fit the {} points of `kpt_shape`", count)});
    }
  }
}

/// `lengths` counts the wrong rows by their values after the box.
std::string remedy_for_rows(const std::map<size_t, int64_t>& lengths, bool any_fits) {
  std::vector<std::string> shapes;
  for (const size_t stride : {3U, 2U}) {
    if (const size_t length = lengths.begin()->first; !any_fits && lengths.size() == 1 && length % stride == 0)
      shapes.push_back(fmt::format("`kpt_shape: [{}, {}]`", length / stride, stride));
  }
  return shapes.empty() ? "write every point in each row, with zeros for one that is absent; or add --task boxes"
                        : fmt::format("every row fits {}: put that in the settings", fmt::join(shapes, " or "));
}

/// Null for any other label. A closed outline repeats its first corner.
const Polygon* four_corners_of(const Label& label) {
  const auto* parts = std::get_if<Polygons>(&label.mask);
  if (parts == nullptr || label.numbers) return nullptr;
  const Polygon& p = parts->front();
  return p.size() == 8 || (p.size() == 10 && p[0] == p[8] && p[1] == p[9]) ? &p : nullptr;
}

/// In shares of the image's sides, a rectangle is a parallelogram. So it is in a picture that was stretched.
bool is_parallelogram(const Polygon& p) {
  return std::hypot(p[0] + p[4] - p[2] - p[6], p[1] + p[5] - p[3] - p[7]) <=
         0.002F + 0.03F * std::hypot(p[4] - p[0], p[5] - p[1]);
}

/// Whether most turned parallelograms have right angles: in their own picture, or in one of the proportions that the
/// row before implies, as all do after one stretch. Diamonds and slanted fields each imply other proportions.
bool have_right_angles(const std::vector<ImageRecord>& records) {
  constexpr int enough_rows = 500;
  int right = 0, rows = 0;
  double earlier_aspect = 1;
  for (const ImageRecord& record : records) {
    Size size;
    for (const Label& label : record.labels) {
      const Polygon* corners = four_corners_of(label);
      if (rows == enough_rows || corners == nullptr || !is_parallelogram(*corners) || is_upright(*corners)) continue;
      const Polygon& p = *corners;
      const Point u{p[2] - p[0], p[3] - p[1]}, v{p[6] - p[0], p[7] - p[1]};
      const auto is_right_at = [&](double aspect) {
        constexpr double about_a_pixel = 0.002;
        const double one = std::hypot(u.x * aspect, u.y), other = std::hypot(v.x * aspect, v.y);
        return std::abs(u.x * v.x * aspect * aspect + u.y * v.y) <=
               0.03 * one * other + about_a_pixel * std::max(one, other);
      };
      if (size.width == 0 && record.found) Findings().attempt([&] { size = inspect_image(record.image.path).size; });
      const bool is_right =
          is_right_at(earlier_aspect) || size.width == 0 || is_right_at(1.0 * size.width / size.height);
      right += is_right ? 1 : 0;
      ++rows;
      if (const double squared = -u.y * v.y / (u.x * v.x); !is_right && squared > 0 && std::isfinite(squared))
        earlier_aspect = std::sqrt(squared);
    }
  }
  return 3 * right >= 2 * rows;
}

bool look_like_oriented_boxes(const std::vector<ImageRecord>& records) {
  int64_t rectangles = 0;
  int64_t others = 0;
  bool any_turned = false;
  for (const ImageRecord& record : records) {
    for (const Label& label : record.labels) {
      const Polygon* corners = four_corners_of(label);
      if (corners != nullptr && is_parallelogram(*corners)) {
        ++rectangles;
        any_turned |= !is_upright(*corners);
      } else if (corners != nullptr) {
        // Some exporters move corners onto the border.
        others += std::ranges::none_of(*corners, [](float value) { return value == 0 || value == 1; }) ? 1 : 0;
      } else {
        others += has_mask(label.mask) ? 1 : 0;
      }
    }
  }
  return any_turned && 9 * others <= rectangles && have_right_angles(records);
}

}  // namespace

void read_pose_rows(Reader& reader, const YoloSettings& settings) {
  const std::optional<PointShape> shape = reader.keeps_points() ? point_shape_of(settings) : std::nullopt;
  if (reader.keeps_points() && !shape) {
    reader.findings.add({.code = "bad-yaml",
                         .message = "the dataset's YAML file cannot be read",
                         .help = "write `kpt_shape: [COUNT, 3]`, or [COUNT, 2] if the points have no visibility",
                         .examples = {{.file = settings.file, .excerpt = "`kpt_shape` is not such a pair"}}});
  }
  if (shape) reader.findings.attempt([&] { declare_skeletons(reader, settings, shape->count); });
  Diagnostic wrong{.code = std::string(problems::wrong_point_count.code), .count = 0};
  std::map<size_t, int64_t> wrong_lengths;
  bool any_fits = false;
  for (ImageRecord& record : reader.labels.records) {
    for (Label& label : record.labels) {
      if (!has_mask(label.mask)) continue;
      const Polygon n = std::move(std::get<Polygons>(label.mask).front());
      label.numbers = {n[0], n[1], n[2], n[3]};
      label.mask = {};
      if (!shape) continue;
      if (n.size() - 4 != shape->count * shape->stride) {
        ++wrong_lengths[n.size() - 4];
        if (++wrong.count > static_cast<int64_t>(most_examples)) continue;
        wrong.examples.push_back(record.place_at(label.position));
        wrong.examples.back().excerpt = count_of(std::ssize(n) + 1, "value");
        continue;
      }
      any_fits = true;
      set_points(label, std::span(n).subspan(4), shape->stride);
    }
  }
  if (wrong.count == 0) return require_point_counts(reader, reader.labels.records);
  wrong.message = fmt::format("found {} of another length than the {} values that `kpt_shape: [{}, {}]` in {} means",
                              count_of(wrong.count, "row"), 5 + shape->count * shape->stride, shape->count,
                              shape->stride, settings.file.filename().string());
  wrong.help = remedy_for_rows(wrong_lengths, any_fits);
  reader.findings.add(std::move(wrong));
}

void read_corner_rows(Reader& reader, const YoloSettings& settings) {
  if (settings.outlines || reader.source.options.task == Task::masks) return;
  if (!settings.corners && !look_like_oriented_boxes(reader.labels.records)) return;
  for (ImageRecord& record : reader.labels.records) {
    for (Label& label : record.labels) {
      const Polygon* row = four_corners_of(label);
      if (row == nullptr) continue;
      Polygon corners(row->begin(), row->begin() + 8);
      const auto [x1, y1, x2, y2] = corners_around(corners);
      label.numbers = {(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1};
      label.mask = {};
      reader.orient(record, label, std::move(corners));
      if (!settings.corners) reader.findings.add(problems::corner_rows, record.place_at(label.position));
    }
  }
}

}  // namespace lanner
