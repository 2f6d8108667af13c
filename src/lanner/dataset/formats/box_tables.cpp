#include <fmt/ranges.h>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

constexpr Notation two_corners;
constexpr Notation corner_and_size{.box_format = "xywh"};
constexpr Notation centre_and_size{.box_format = "cxcywh"};

/// Places in a row; -1 for what the table lacks.
struct Columns {
  CsvRow header;  ///< empty in RetinaNet's table, which has none
  int image = 0;
  std::array<int, 4> box{1, 2, 3, 4};
  int name = 5;
  int width = -1;
  int height = -1;
  const Notation* notation = &two_corners;

  bool has(int column) const {
    return std::ranges::count(box, column) > 0 ||
           std::ranges::count(std::array{image, name, width, height}, column) > 0;
  }
};

/// Nothing for a table of something else.
std::optional<Columns> columns_of(const CsvRow& first) {
  if (first.size() == 6 && is_image_name(first[0]) &&
      std::all_of(&first[1], &first[5], [](const std::string& field) { return field.empty() || parse_number(field); }))
    return Columns{};
  const auto at = [&](std::initializer_list<std::string_view> names) { return column_in(first, names); };
  Columns columns{first, at({"filename", "imagename", "imagepath", "filepath", "image", "file", "path", "imageid",
                             "imgpath", "img", "frame"})};
  columns.name = at({"class", "label", "classname", "labelname", "category", "name", "tag", "classid"});
  const int left = at({"xmin", "x1", "left", "xtl", "minx", "bboxx", "x"});
  const int top = at({"ymin", "y1", "top", "ytl", "miny", "bboxy", "y"});
  columns.box = {left, top, at({"xmax", "x2", "right", "xbr", "maxx"}), at({"ymax", "y2", "bottom", "ybr", "maxy"})};
  if (columns.box[2] < 0) {
    columns.box = {left, top, at({"bboxwidth", "boxwidth", "w", "width"}),
                   at({"bboxheight", "boxheight", "h", "height"})};
    columns.notation = left < 0 ? &centre_and_size : &corner_and_size;
    if (left < 0)
      columns.box = {at({"cx", "xcenter", "centerx", "xc"}), at({"cy", "ycenter", "centery", "yc"}), columns.box[2],
                     columns.box[3]};
  }
  const int width = at({"imagewidth", "imgwidth", "width"});
  const int height = at({"imageheight", "imgheight", "height"});
  if (!columns.has(width) && !columns.has(height)) std::tie(columns.width, columns.height) = std::pair(width, height);
  // With a third corner, the first two are no box.
  if (columns.image < 0 || std::ranges::min(columns.box) < 0 || at({"x3"}) >= 0) return std::nullopt;
  return columns;
}

void read_box_row(Reader& reader, const Columns& columns, int line, const CsvRow& row, ImageRecord& record) {
  const auto is_empty = [&](int column) { return field_of(row, column).empty(); };
  Label label{.position = line};
  // A row with no box and no class declares its image empty.
  const bool has_object = !std::ranges::all_of(columns.box, is_empty) || !is_empty(columns.name);
  std::array<float, 4> numbers{};
  for (size_t i = 0; has_object && i < numbers.size(); ++i) {
    const auto number = parse_number(field_of(row, columns.box.at(i)));
    if (!number || (columns.name >= 0 && is_empty(columns.name)))
      return reader.report(record, line, fmt::format("a box needs four numbers and a class: {}", fmt::join(row, ",")));
    numbers.at(i) = static_cast<float>(*number);
  }
  label.numbers = numbers;
  for (int column = 0; column < std::ssize(row); ++column) {
    if (columns.has(column)) continue;
    const std::string_view name = field_of(columns.header, column);
    // pandas writes its row numbers under no name.
    if ((column == 0 && (name.empty() || name.starts_with("Unnamed"))) || take_split(record, name, row[column]))
      continue;
    reader.take_field(record, label, name.empty() ? fmt::format("column {}", column + 1) : std::string(name),
                      row[column]);
  }
  if (!has_object) return;
  label.class_entry =
      reader.labels.class_named(std::string(columns.name >= 0 ? field_of(row, columns.name) : "object"));
  record.labels.push_back(std::move(label));
}

void read_box_table(Reader& reader, const fs::path& file) {
  std::optional<Columns> columns;
  std::unordered_map<std::string, size_t> record_of_image;
  std::vector<ImageRecord>& records = reader.labels.records;
  stream_csv(file, [&](int line, const CsvRow& row) {
    if (!columns) columns = columns_of(row);
    if (!columns) {
      const std::string text = fmt::format("{}", fmt::join(row, ","));
      return is_image_name(row[0]) && row.size() > 4
                 ? reader.report(reader.record_in(file), line, "a box needs four numbers and a class: " + text)
                 : reader.note_field(reader.record_in(file), line, "title", row[0]);
    }
    // Tables that were joined repeat their header.
    if (row == columns->header) return;
    const std::string image(field_of(row, columns->image));
    if (image.empty()) return reader.report(reader.record_in(file), line, "the row names no image");
    const auto [entry, is_new] = record_of_image.try_emplace(image, records.size());
    if (is_new) {
      ImageRecord& record = records.emplace_back(reader.record_in(file));
      record.notation = columns->notation;
      record.image.path = image;
      if (columns->width >= 0)
        record.declared =
            declared_size(parse_number(field_of(row, columns->width)), parse_number(field_of(row, columns->height)));
    }
    read_box_row(reader, *columns, line, row, records[entry->second]);
  });
}

}  // namespace

bool starts_box_table(const CsvRow& row) { return columns_of(row).has_value(); }

void read_box_tables(Reader& reader) {
  read_listings(reader, reader.source.files_of("csv"), [&](const fs::path& file) { read_box_table(reader, file); });
}

}  // namespace lanner
