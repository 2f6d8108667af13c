#include <fmt/format.h>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// x and y are the box's centre.
void read_createml_box(Reader& reader, ImageRecord& record, int position, JsonValue object) {
  const std::string name = object["label"].key();
  const JsonValue box = object["coordinates"];
  if (trim(name).empty() || !box.is_object())
    return reader.report(record, position, "no label or no coordinates: " + object.json());
  const auto at = [&](const char* member) { return box[member].coordinate(); };
  Label label{reader.labels.class_named(name), position, std::array{at("x"), at("y"), at("width"), at("height")}};
  reader.take_fields(record, label, box, {"x", "y", "width", "height"});
  reader.take_fields(record, label, object, {"label", "coordinates"});
  record.labels.push_back(std::move(label));
}

void read_createml_image(Reader& reader, const fs::path& file, int64_t index, JsonValue image) {
  ImageRecord record = reader.record_in(file);
  std::vector<JsonValue> objects;
  image.for_each_member([&](std::string_view member, JsonValue value) {
    if (is_one_of(plain_key(member), {"image", "imagefilename"})) {
      record.image.path = trim(value.text());
    } else if (member.starts_with("annotation") && value.is_list()) {
      objects = value.items();
    } else if (!take_split(record, member, value.text())) {
      reader.note_member(record, member, value);
    }
  });
  if (record.image.path.empty()) return reader.refuse(file, fmt::format("[{}]", index), "the record names no image");
  for (int position = 0; const JsonValue object : objects) read_createml_box(reader, record, position++, object);
  reader.labels.records.push_back(std::move(record));
}

}  // namespace

void read_createml(Reader& reader) {
  read_listings(reader, reader.source.files_of("createml"), [&](const fs::path& file) {
    stream_json(
        file,
        [&](std::string_view, int64_t index, JsonValue image) { read_createml_image(reader, file, index, image); },
        {.takes_bare_list = true});
  });
}

}  // namespace lanner
