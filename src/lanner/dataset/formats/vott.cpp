
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

void read_vott_region(Reader& reader, ImageRecord& record, int position, JsonValue region) {
  const std::string type = fold(trim(region["type"].text()));
  const std::vector<JsonValue> tags = region["tags"].items();
  Label label{.position = position};
  if (type == "polygon") {
    Polygon points;
    for (const JsonValue point : region["points"].items())
      points.insert(points.end(), {point["x"].coordinate(), point["y"].coordinate()});
    label.mask = outline_in(record.label_file, std::move(points));
  } else if (is_one_of(type, {"", "rectangle", "square"})) {
    const JsonValue box = region["boundingBox"];
    const cv::Point2f corner(box["left"].coordinate(), box["top"].coordinate());
    label.numbers = {corner.x, corner.y, corner.x + box["width"].coordinate(), corner.y + box["height"].coordinate()};
    reader.take_fields(record, label, box, {"left", "top", "width", "height"});
  } else {
    return reader.report(record, position, type, problems::skipped_shape);
  }
  if (tags.empty() || trim(tags[0].key()).empty()) return reader.report(record, position, "the region has no tag");
  if (tags.size() > 1) reader.note_field(record, position, "tags after the first", tags[1].key());
  label.class_entry = reader.labels.class_named(tags[0].key());
  reader.take_fields(record, label, region, {"type", "tags", "boundingBox", "points"});
  record.labels.push_back(std::move(label));
}

/// Nothing for a video, whose frames are assets of their own, and for an image that nobody has opened.
std::optional<ImageRecord> read_vott_asset(Reader& reader, const fs::path& file, JsonValue asset) {
  constexpr double not_visited = 0;
  constexpr double video = 2;
  ImageRecord record = reader.record_in(file);
  record.image.path = trim(asset["name"].text());
  if (asset["type"].number() == video) return std::nullopt;
  if (record.image.path.empty()) {
    reader.report(record, -1, "an asset has no name: " + asset.json());
    return std::nullopt;
  }
  if (asset["size"]) record.declared = declared_size(asset["size"]["width"].number(), asset["size"]["height"].number());
  record.usable = asset["state"].number() != not_visited;
  reader.note_fields(record, asset, {"name", "size", "state", "type", "format", "parent", "timestamp"});
  return record;
}

void keep_asset(Reader& reader, ImageRecord record) {
  record.usable = record.usable || !record.labels.empty();
  if (!record.usable) return reader.report(record, -1, record.image.path.native(), problems::unfinished_image);
  reader.labels.records.push_back(std::move(record));
}

void read_vott_export(Reader& reader, const fs::path& file) {
  stream_json(file, [&](std::string_view member, int64_t, JsonValue value) {
    if (member == "tags" && !trim(value["name"].text()).empty())
      reader.labels.class_named(std::string(value["name"].text()));
    if (member != "assets") return;
    value.for_each_member([&](std::string_view, JsonValue entry) {
      auto record = read_vott_asset(reader, file, entry["asset"]);
      if (!record) return;
      for (int position = 0; const JsonValue region : entry["regions"].items())
        read_vott_region(reader, *record, position++, region);
      reader.note_fields(*record, entry, {"asset", "regions"});
      keep_asset(reader, std::move(*record));
    });
  });
}

void read_vott_asset_file(Reader& reader, const fs::path& file) {
  std::optional<ImageRecord> record;
  stream_json(file, [&](std::string_view member, int64_t, JsonValue value) {
    if (member == "asset") record = read_vott_asset(reader, file, value);
  });
  if (!record) return;
  stream_json(file, [&](std::string_view member, int64_t index, JsonValue value) {
    if (member == "regions" && index >= 0) read_vott_region(reader, *record, static_cast<int>(index), value);
    if (member != "regions" && member != "asset") reader.note_member(*record, member, value);
  });
  keep_asset(reader, std::move(*record));
}

bool is_export(const fs::path& file) { return contains(peek_file(file, 32 * kibibyte), "\"assets\""); }

}  // namespace

void read_vott(Reader& reader) {
  std::vector<fs::path> files = reader.source.files_of("vott");
  if (std::ranges::any_of(files, is_export)) {
    std::erase_if(files, [&](const fs::path& file) {
      if (!is_export(file)) reader.leave_out(file, "VoTT's export is read, and not its working files");
      return !is_export(file);
    });
  }
  read_listings(reader, files, [&](const fs::path& file) {
    (is_export(file) ? read_vott_export : read_vott_asset_file)(reader, file);
  });
}

}  // namespace lanner
