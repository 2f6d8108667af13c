// KITTI and DOTA: a text file for each image, whose rows have a class's name and numbers in pixels.

#include <fmt/format.h>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct NamedRow {
  std::string name;
  Polygon numbers;
  ptrdiff_t numbers_before = 0;  ///< the name
};

/// The numbers at the row's start, then the name, which may have spaces, then the numbers at its end.
NamedRow named_row(std::string_view line) {
  const std::vector<std::string_view> fields = split_fields(line, " \t,");
  const auto is_word = [](std::string_view field) { return !parse_number(field); };
  const auto first = std::ranges::find_if(fields, is_word);
  const auto last = std::find_if(fields.rbegin(), fields.rend(), is_word).base();
  NamedRow row{.numbers_before = first - fields.begin()};
  if (first < last) row.name.assign(first->begin(), (last - 1)->end());
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    if (field < first || field >= last) row.numbers.push_back(static_cast<float>(parse_number(*field).value_or(0)));
  }
  return row;
}

/// The name, truncation, occlusion, an angle of view, the box, seven numbers of a 3D box, and perhaps a score.
std::optional<NamedRow> kitti_row(std::string_view line) {
  NamedRow row = named_row(line);
  const bool fits =
      row.numbers_before == 0 && !row.name.ends_with(':') && (row.numbers.size() == 14 || row.numbers.size() == 15);
  return fits ? std::optional(std::move(row)) : std::nullopt;
}

/// Four corners, the name, and perhaps whether it is difficult.
std::optional<NamedRow> dota_row(std::string_view line) {
  NamedRow row = named_row(line);
  const bool fits =
      row.numbers_before == 8 && !row.name.empty() && !row.name.starts_with('#') && row.numbers.size() <= 9;
  return fits ? std::optional(std::move(row)) : std::nullopt;
}

bool is_dota_heading(std::string_view line) { return line.starts_with("imagesource:") || line.starts_with("gsd:"); }

/// Those of the format, and the text files beside them that are named after a picture, such as empty ones.
std::vector<fs::path> text_sidecars(Source& source, std::string_view format) {
  std::set<fs::path> folders;
  for (const fs::path& file : source.files_of(format)) folders.insert(file.parent_path());
  if (folders.empty()) return {};
  std::vector<fs::path> files = source.files_ending(".txt");
  std::erase_if(files, [&](const fs::path& file) {
    return source.kind_of(file).format != format &&
           !(folders.contains(file.parent_path()) && source.finder().is_named_after_picture(file));
  });
  return files;
}

void read_kitti_file(Reader& reader, ImageRecord& record) {
  const fs::path file = record.label_file;
  // label_2 is for the camera of image_2.
  const std::string folder = file.parent_path().filename();
  const std::string camera = folder.starts_with("label_") ? "image_" + folder.substr(6) + '/' : "";
  ImageMatch match = reader.source.finder().find(file.stem().native(), file, record.split);
  const auto is_other_camera = [&](const fs::path& image) { return !contains(image.native(), camera); };
  if (!std::ranges::all_of(match.files, is_other_camera)) std::erase_if(match.files, is_other_camera);
  take_image(reader, record, match, file.stem().native());

  const std::string text = read_text(file, limits::label_file_bytes);
  for (const Line& line : split_lines(text)) {
    const auto row = kitti_row(line.text);
    if (!row) {
      reader.report(record, line.number, fmt::format("a KITTI row is a class and 14 numbers: {}", line.text));
      continue;
    }
    const Polygon& n = row->numbers;
    reader.note_field(record, line.number, "truncated", fmt::format("{}", n[0]));
    reader.note_field(record, line.number, "occluded", fmt::format("{}", n[1]));
    if (n[7] > 0) reader.note_field(record, line.number, "3D box", line.text);
    if (n.size() > 14) reader.note_field(record, line.number, "score", fmt::format("{}", n[14]));
    const std::string name = plain_key(row->name) == "dontcare" ? std::string(ignore_class) : row->name;
    record.labels.push_back({reader.labels.class_named(name), line.number, std::array{n[3], n[4], n[5], n[6]}});
  }
}

void read_dota_file(Reader& reader, ImageRecord& record) {
  pair_with_image(reader, record, "");
  const std::string text = read_text(record.label_file, limits::label_file_bytes);
  for (const Line& line : split_lines(text)) {
    if (is_dota_heading(line.text)) continue;
    auto row = dota_row(line.text);
    if (!row) {
      reader.report(record, line.number, fmt::format("a DOTA row is 8 numbers, a class and 0 or 1: {}", line.text));
      continue;
    }
    Polygon& corners = row->numbers;
    if (corners.size() > 8) reader.note_field(record, line.number, "difficult", fmt::format("{}", corners[8]));
    corners.resize(8);
    record.labels.push_back({reader.labels.class_named(row->name), line.number, corners_around(corners)});
    reader.orient(record, record.labels.back(), std::move(corners));
  }
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

}  // namespace

bool is_kitti_text(std::string_view text) { return kitti_row(first_line(text)).has_value(); }
bool is_dota_text(std::string_view text) { return is_dota_heading(text) || dota_row(first_line(text)); }

void read_kitti(Reader& reader) {
  read_sidecars(reader, text_sidecars(reader.source, "kitti"),
                [&](ImageRecord& record) { read_kitti_file(reader, record); });
  if (reader.labels.records.empty()) return;
  // The cameras' calibrations are named after the pictures too.
  for (const fs::path& file : reader.source.files_ending(".txt")) {
    if (contains(folders_below(file, reader.source.root), "calib")) reader.leave_out(file, "a camera's calibration");
  }
}

void read_dota(Reader& reader) {
  read_sidecars(reader, text_sidecars(reader.source, "dota"),
                [&](ImageRecord& record) { read_dota_file(reader, record); });
}

}  // namespace lanner
