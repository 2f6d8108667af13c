#include "lanner/dataset/formats/reader.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

bool is_unset(std::string_view value) {
  return parse_number(value) == 0.0 || is_one_of(plain_key(value), {"", "false", "no", "unspecified"});
}

/// These say something only where they are set.
bool is_usual_flag(std::string_view key) {
  return is_one_of(key, {"difficult", "occluded", "truncated", "pose", "zorder", "segmented", "numkeypoints",
                         "isoccluded", "istruncated", "isdepiction", "isinside", "imagerotation", "isbbox"});
}

bool bears_on_geometry(std::string_view key) {
  return contains(key, "angle") || is_one_of(key, {"rotation", "rotate", "theta", "yaw", "rbbox", "rbox", "obb",
                                                   "orientation", "flipped", "bboxmode", "transform"});
}

}  // namespace

bool is_bookkeeping(std::string_view name) {
  return name == "id" ||
         is_one_of(plain_key(name),
                   {"id",      "uuid",      "version", "info",  "source",  "license",   "licenses",  "datecaptured",
                    "cocourl", "flickrurl", "url",     "color", "colour",  "linecolor", "fillcolor", "creator",
                    "owner",   "verified",  "folder",  "path",  "trackid", "taskid",    "keyframe",  "depth"});
}

bool take_split(ImageRecord& record, std::string_view name, std::string_view value) {
  const std::string_view split = is_one_of(plain_key(name), {"split", "subset", "set"}) ? split_in_name(value) : "";
  if (!split.empty()) record.split = split;
  return !split.empty();
}

void Reader::report(const ImageRecord& record, int position, std::string_view excerpt, const Problem& problem) {
  Place place = position < 0 ? Place{.file = record.label_file} : record.place_at(position);
  place.excerpt = excerpt_of(excerpt);
  findings.add(problem, std::move(place));
}

void Reader::refuse(const fs::path& file, std::string record, std::string_view reason) {
  findings.add(problems::bad_record, {.file = file, .record = std::move(record), .excerpt = excerpt_of(reason)});
}

void Reader::leave_out(const fs::path& file, std::string reason) {
  used_files.insert(file);
  findings.add(problems::unused_file, {.file = file, .excerpt = std::move(reason)});
}

void Reader::note_field(const ImageRecord& record, int position, std::string_view name, std::string_view value) {
  value = trim(value);
  if (is_one_of(value, {"", "[]", "{}"}) || noted_fields.contains(name) || is_bookkeeping(name)) return;
  const std::string key = plain_key(name.substr(name.rfind('.') + 1));
  if ((is_usual_flag(key) && (is_unset(value) || value == "-1")) || (bears_on_geometry(key) && is_unset(value))) return;
  noted_fields.emplace(name);
  report(record, position, fmt::format("{}: {}", name, value),
         bears_on_geometry(key) ? problems::unused_geometry : problems::unused_field);
}

void Reader::take_field(const ImageRecord& record, Label& label, std::string_view name, std::string_view value) {
  value = trim(value);
  const std::string key = plain_key(name.substr(name.rfind('.') + 1));
  const auto number = parse_number(value);
  if (is_one_of(key, {"score", "confidence"})) label.is_scored = number > 0.0 && number < 1.0;
  // An outline is mostly written as it lies, so its rotation is only reported.
  if (key == "rotation" && number && !record.notation->normalised && !has_mask(label.mask)) {
    if (*number != 0) turn(record, label, *number * std::numbers::pi / 180);
  } else if (is_one_of(key, {"ignore", "ignored", "iscrowd", "crowd", "isgroupof"}) &&
             (number || is_unset(value) || is_one_of(plain_key(value), {"true", "yes"}))) {
    label.crowd |= number ? *number > 0 : !is_unset(value);
  } else if (!is_bookkeeping(key)) {
    note_field(record, label.position, name, value);
  }
}

void flatten_field(std::string_view name, JsonValue value,
                   const std::function<void(std::string_view, std::string_view)>& visit) {
  if (is_bookkeeping(name)) return;
  if (!value.is_object()) return visit(name, value.is_text() ? std::string(value.text()) : value.json());
  value.for_each_member([&](std::string_view inner, JsonValue part) {
    if (!is_bookkeeping(inner)) flatten_field(fmt::format("{}.{}", name, inner), part, visit);
  });
}

void Reader::note_member(const ImageRecord& record, std::string_view name, JsonValue value) {
  if (value)
    flatten_field(name, value, [&](std::string_view own, std::string_view text) { note_field(record, -1, own, text); });
}

void Reader::take_member(const ImageRecord& record, Label& label, std::string_view name, JsonValue value) {
  flatten_field(name, value,
                [&](std::string_view own, std::string_view text) { take_field(record, label, own, text); });
}

void Reader::note_fields(const ImageRecord& record, JsonValue object, std::initializer_list<std::string_view> read) {
  object.for_each_member([&](std::string_view member, JsonValue value) {
    if (!is_one_of(member, read)) note_member(record, member, value);
  });
}

void Reader::take_fields(const ImageRecord& record, Label& label, JsonValue object,
                         std::initializer_list<std::string_view> read) {
  object.for_each_member([&](std::string_view member, JsonValue value) {
    if (!is_one_of(member, read)) take_member(record, label, member, value);
  });
}

void Reader::turn(const ImageRecord& record, Label& label, double radians) {
  if (!label.numbers) return;
  const std::string_view format =
      source.options.box_format.empty() ? record.notation->box_format : source.options.box_format;
  const Box box = box_from_numbers(*label.numbers, format);
  if (box.width() <= 0 || box.height() <= 0) return;
  orient(record, label, outline_of(turned(box, radians)));
  if (radians == 0) return;
  const double along = std::abs(std::cos(radians));
  const double across = std::abs(std::sin(radians));
  const auto width = static_cast<float>(box.width() * along + box.height() * across);
  const auto height = static_cast<float>(box.width() * across + box.height() * along);
  const float x = (box.x1 + box.x2 - width) / 2;
  const float y = (box.y1 + box.y2 - height) / 2;
  label.numbers = format == "xywh"   ? std::array{x, y, width, height}
                  : format == "xyxy" ? std::array{x, y, x + width, y + height}
                                     : std::array{x + width / 2, y + height / 2, width, height};
  label.area = 0;
}

void Reader::orient(const ImageRecord& record, Label& label, Polygon corners) {
  if (reads_finer_shapes()) {
    label.finer_shapes().corners = std::move(corners);
  } else if (!is_upright(corners)) {
    report(record, label.position, "", problems::turned_box);
  }
}

void Reader::report_progress(size_t done, size_t total) const {
  constexpr size_t files_between_reports = 500;
  if (total < files_between_reports || (done % files_between_reports != 0 && done != total)) return;
  source.observer.progress({.task = "reading labels",
                            .fraction = static_cast<double>(done) / static_cast<double>(total),
                            .detail = fmt::format("{}/{}", done, total)});
}

std::string list_of_files(const std::vector<fs::path>& files, const fs::path& root) {
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    if (names.size() < 4) names.push_back(file.lexically_relative(root));
  }
  return fmt::format("{}{}", fmt::join(names, ", "), files.size() > names.size() ? ", ..." : "");
}

}  // namespace lanner
