#include "lanner/dataset/formats/yolo_rows.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/formats/yolo_shapes.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/polygon.h"

namespace lanner {
namespace {

Box leading_box(const Polygon& values) {
  return box_from_numbers({values[0], values[1], values[2], values[3]}, "cxcywh");
}
Polygon after_box(const Polygon& values) { return {values.begin() + 4, values.end()}; }

/// The first four values are the bounds of the rest, which no outline's first two vertices are by chance.
bool is_box_then_outline(const Polygon& values) {
  if (values.size() < 10 || values.size() % 2 != 0) return false;
  const Box box = leading_box(values);
  return greatest_gap(box, polygons_bounds({after_box(values)})) <=
         0.002F + 0.05F * std::min(box.width(), box.height());
}

/// Every `stride` values are a point in or near the box, or one that is not labelled.
bool has_points_in_box(const Polygon& values, size_t stride) {
  const Box box = leading_box(values);
  size_t strays = 0;
  for (size_t i = 4; i + 1 < values.size(); i += stride) {
    const bool is_near = std::abs(values[i] - values[0]) <= 0.6F * box.width() &&
                         std::abs(values[i + 1] - values[1]) <= 0.6F * box.height();
    strays += is_near || (values[i] <= 0 && values[i + 1] <= 0) ? 0 : 1;
  }
  return (values.size() - 4) % stride == 0 && 4 * strays <= (values.size() - 4) / stride;
}

bool has_visibility_flags(const Polygon& values) {
  for (size_t i = 6; i < values.size(); i += 3) {
    if (values[i] != 0 && values[i] != 1 && values[i] != 2) return false;
  }
  return (values.size() - 4) % 3 == 0;
}

/// As an outline with those points, it would start in its own middle, or jump far away to its second vertex.
bool is_strange_outline(const Polygon& row, size_t stride) {
  Polygon values(row.begin(), row.begin() + 4);
  for (size_t i = 4; i + 1 < row.size(); i += stride) values.insert(values.end(), {row[i], row[i + 1]});
  if (!std::ranges::all_of(values, [](float value) { return std::abs(value) < 4; })) return false;
  const Box rest = polygons_bounds({after_box(values)});
  const auto is_central = [](float value, float low, float high) {
    return std::abs(2 * value - low - high) < 0.4F * (high - low);
  };
  if (is_central(values[0], rest.x1, rest.x2) && is_central(values[1], rest.y1, rest.y2)) return true;
  Polygon others = values;
  others.erase(others.begin() + 2, others.begin() + 4);
  const Box around = polygons_bounds({others});
  const float gap =
      std::max({around.x1 - values[2], values[2] - around.x2, around.y1 - values[3], values[3] - around.y2});
  return gap > 0.75F * std::max(around.width(), around.height());
}

bool is_run_of_boxes(const Polygon& values) {
  for (size_t i = 4; i + 4 < values.size(); i += 5) {
    if (!(values[i] >= 0 && values[i] < limits::classes && values[i] == std::floor(values[i]) && values[i + 3] > 0 &&
          values[i + 4] > 0))
      return false;
  }
  return values.size() % 5 == 4;
}

enum class LongRows : uint8_t { outlines, box_then_outline, keypoints, runs_of_boxes, maybe_keypoints, maybe_runs };

Polygon* values_of(Label& label) { return has_mask(label.mask) ? std::get<Polygons>(label.mask).data() : nullptr; }

LongRows judge_long_rows(std::vector<ImageRecord>& records) {
  std::vector<const Polygon*> rows;
  size_t all_rows = 0;
  for (ImageRecord& record : records) {
    all_rows += record.labels.size();
    for (Label& label : record.labels) {
      // Six values are a box with a score, whatever else there is.
      if (const Polygon* values = values_of(label); values != nullptr && values->size() > 5) rows.push_back(values);
    }
  }
  const auto share_that = [&](const auto& holds) {
    return static_cast<double>(std::ranges::count_if(rows, [&](const Polygon* values) { return holds(*values); })) /
           static_cast<double>(rows.size());
  };
  if (rows.empty()) return LongRows::outlines;
  if (share_that(is_box_then_outline) >= 0.9) return LongRows::box_then_outline;
  if (share_that(is_run_of_boxes) == 1) {
    // Outlines along the border have a 0 or a 1 in such places now and then.
    const bool could_be_outlines = share_that([](const Polygon& values) { return values.size() % 2 == 0; }) == 1;
    return could_be_outlines && rows.size() < 3 ? LongRows::maybe_runs : LongRows::runs_of_boxes;
  }
  // With keypoints, nearly every row has them, and mostly as many.
  if (2 * rows.size() < all_rows) return LongRows::outlines;
  const bool one_length = share_that([&](const Polygon& values) { return values.size() == rows[0]->size(); }) == 1;
  const auto points_fit = [&](size_t stride) {
    return share_that([&](const Polygon& values) { return has_points_in_box(values, stride); }) >= 0.9;
  };
  if (share_that(has_visibility_flags) == 1 && (points_fit(3) || rows.size() >= 3)) return LongRows::keypoints;
  if (one_length && points_fit(3) && rows[0]->size() % 2 != 0) return LongRows::keypoints;
  const auto may_be_points = [&](size_t stride) {
    return points_fit(stride) && share_that([&](const Polygon& values) { return is_strange_outline(values, stride); }) >
                                     (one_length ? 0.5 : 0.75);
  };
  return may_be_points(2) || may_be_points(3) ? LongRows::maybe_keypoints : LongRows::outlines;
}

std::string outline_fault(const Polygon& values) {
  if (values.size() == 5) return "6 values: a prediction's score, an angle or a track id may have been left on";
  return values.size() % 2 != 0 ? fmt::format("{} values, where a polygon has a class and pairs", values.size() + 1)
                                : "";
}

}  // namespace

YoloRow parse_yolo_row(std::string_view line) {
  line = line.substr(0, line.find('#'));
  // Beside decimal points a comma separates; without any, it is the decimal mark.
  std::vector<std::string_view> fields = split_fields(line, " \t;");
  const bool commas_separate = contains(line, ".") && (fields.size() == 1 || contains(line, ", "));
  if (commas_separate) fields = split_fields(line, " \t;,");

  if (fields.size() < 5) return {.fault = fmt::format("{}, where a box has 5", count_of(std::ssize(fields), "value"))};
  if (std::ssize(fields) / 2 > limits::vertices)
    return {.fault = fmt::format("over the limit of {} vertices", format_count(limits::vertices))};
  const auto class_id = parse_integer(fields[0]);
  if (!class_id) return {.fault = "the class is not a whole number"};

  Polygon values;
  values.reserve(fields.size() - 1);
  for (size_t i = 1; i < fields.size(); ++i) {
    const auto value = parse_number(fields[i]);
    if (!value) return {.fault = fmt::format("value {} is not a number", i + 1)};
    values.push_back(static_cast<float>(*value));
  }
  YoloRow row{.class_id = *class_id};
  if (values.size() == 4) {
    row.label.numbers = {values[0], values[1], values[2], values[3]};
  } else {
    row.label.mask = Polygons{std::move(values)};
  }
  return row;
}

bool starts_with_yolo_row(std::string_view text) {
  // The text may be cut in the middle of a long row.
  const std::string_view line = text.substr(0, std::min<size_t>(text.find_first_of("\r\n"), 1024));
  return parse_yolo_row(line.size() < 1024 ? line : line.substr(0, line.rfind(' '))).fault.empty();
}

void interpret_long_rows(Reader& reader, const YoloSettings& settings,
                         const std::function<int(const ImageRecord&, int64_t)>& class_entry) {
  if (settings.keypoints) return read_pose_rows(reader, settings);
  const bool is_declared = settings.outlines || (settings.corners && reader.reads_finer_shapes());
  const LongRows kind = is_declared ? LongRows::outlines : judge_long_rows(reader.labels.records);
  for (ImageRecord& record : reader.labels.records) {
    std::vector<Label> labels;
    labels.reserve(record.labels.size());
    for (Label& label : record.labels) {
      Polygon* values = values_of(label);
      const auto report = [&](const Problem& problem, std::string_view meaning) {
        Place place = reader.findings.wants_example(problem) ? reader.labels.place_of(record, label) : Place{};
        place.excerpt += fmt::format(" ({})", meaning);
        reader.findings.add(problem, std::move(place));
      };
      if (values != nullptr && (kind == LongRows::outlines || values->size() == 5 ||
                                (kind == LongRows::box_then_outline && !outline_fault(*values).empty()))) {
        if (const std::string fault = outline_fault(*values); !fault.empty()) {
          report(problems::bad_row, fault);
          continue;
        }
      } else if (values != nullptr && (kind == LongRows::maybe_keypoints || kind == LongRows::maybe_runs)) {
        report(problems::two_readings, kind == LongRows::maybe_runs ? "an outline, or several boxes on one line"
                                                                    : "an outline, or a box and keypoints");
      } else if (values != nullptr) {
        report(problems::undeclared_rows, kind == LongRows::keypoints       ? "a box and keypoints"
                                          : kind == LongRows::runs_of_boxes ? "several boxes on one line"
                                                                            : "a box, then its outline");
        const Polygon n = std::move(*values);
        label.numbers = {n[0], n[1], n[2], n[3]};
        label.mask = kind == LongRows::box_then_outline ? Mask(Polygons{after_box(n)}) : Mask();
        if (kind == LongRows::keypoints && reader.keeps_points()) set_points(label, std::span(n).subspan(4), 3);
        labels.push_back(label);
        for (size_t i = 4; kind == LongRows::runs_of_boxes && i < n.size(); i += 5)
          labels.push_back({class_entry(record, static_cast<int64_t>(n[i])), label.position,
                            std::array{n[i + 1], n[i + 2], n[i + 3], n[i + 4]}});
        continue;
      }
      labels.push_back(std::move(label));
    }
    record.labels = std::move(labels);
  }
  if (kind == LongRows::keypoints) require_point_counts(reader, reader.labels.records);
  if (kind == LongRows::outlines && reader.reads_finer_shapes()) read_corner_rows(reader, settings);
}

}  // namespace lanner
