#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cmath>

#include "lanner/base/cache.h"
#include "lanner/base/stand_ins.h"
#include "lanner/dataset/drafts.h"
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct LabelMeShape {
  Label label;
  std::string group;
  std::optional<std::string> mask_png;  ///< of a bitmap, whose top left corner is that of the label's box
};

struct Document {
  std::vector<LabelMeShape> shapes;
  std::vector<DrawnPoint> points;
  std::vector<std::pair<std::string, SkeletonLists>> skeletons;  ///< by class, as Lanner writes them
  std::string image_path;
  std::string image_bytes;
  std::string version;
  std::optional<double> width;
  std::optional<double> height;
};

/// Empty where the text is not base64.
std::string from_base64(std::string_view text) {
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> context(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  std::string bytes(text.size() + 64, '\0');
  auto* target = reinterpret_cast<unsigned char*>(bytes.data());
  int count = 0;
  int rest = 0;
  EVP_DecodeInit(context.get());
  const bool valid =
      EVP_DecodeUpdate(context.get(), target, &count, reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) >= 0 &&
      EVP_DecodeFinal(context.get(), target + count, &rest) >= 0;
  bytes.resize(valid ? count + rest : 0);
  return bytes;
}

std::optional<LabelMeShape> read_shape(Reader& reader, const ImageRecord& record, int index, JsonValue value) {
  const std::string name = value["label"].key();
  if (trim(name).empty() || !value["points"].is_list()) {
    reader.report(record, index, "no label or no points: " + value.json());
    return std::nullopt;
  }
  const std::string type = fold(trim(value["shape_type"].text()));
  const Polygon points = value["points"].coordinates();
  LabelMeShape shape{{.position = index}, value["group_id"].key()};
  Label& label = shape.label;
  const bool is_turned = type != "polygon" && points.size() == 8 && !is_upright(points);
  if (has_word(type, {"rectangle", "rotation"}) || (type == "mask" && points.size() == 4)) {
    label.numbers = corners_around(points);
    if (type == "mask") shape.mask_png = from_base64(value["mask"].text());
    if (is_turned || (points.size() == 8 && has_word(type, {"oriented", "rotation"})))
      reader.orient(record, label, points);
  } else if (type == "circle" && points.size() == 4) {
    const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
    label.mask = Polygons{ellipse_outline(points[0], points[1], radius, radius)};
  } else if (type.empty() || type == "polygon") {
    label.mask = outline_in(record.label_file, points);
  } else {
    reader.report(record, index, fmt::format("{}: {}", name, type), problems::skipped_shape);
    return std::nullopt;
  }
  label.class_entry = reader.labels.class_named(name);
  reader.take_fields(record, label, value,
                     {"label", "points", "shape_type", "group_id", "mask", "direction", is_turned ? "rotation" : ""});
  return shape;
}

/// Nothing for any other shape. X-AnyLabeling calls a hidden point difficult.
std::optional<DrawnPoint> read_point(Reader& reader, const ImageRecord& record, int index, JsonValue value) {
  if (!reader.reads_finer_shapes() || fold(trim(value["shape_type"].text())) != "point") return std::nullopt;
  const Polygon place = value["points"].coordinates();
  if (place.size() != 2 || trim(value["label"].key()).empty()) return std::nullopt;
  bool is_hidden = value["difficult"].number() > 0.0;
  value["flags"].for_each_member([&](std::string_view flag, JsonValue set) {
    if (!is_one_of(plain_key(flag), {"hidden", "occluded", "difficult"})) return reader.note_member(record, flag, set);
    is_hidden |= set.number() > 0.0;
  });
  reader.note_fields(record, value, {"label", "points", "shape_type", "group_id", "difficult", "flags", "score"});
  return DrawnPoint{
      value["label"].key(), {place[0], place[1], is_hidden ? 1.0F : 2.0F}, value["group_id"].key(), index};
}

Document read_document(Reader& reader, const ImageRecord& record) {
  Document document;
  stream_json(record.label_file, [&](std::string_view member, int64_t index, JsonValue value) {
    if (!value && index < 0) return;
    if (member == "imagePath") {
      document.image_path = trim(value.text());
    } else if (member == "version") {
      document.version = value.text();
    } else if (member == "imageData") {
      document.image_bytes = from_base64(value.text());
    } else if (member == "imageWidth" || member == "imageHeight") {
      (member == "imageWidth" ? document.width : document.height) = value.number();
    } else if (member == "skeletons" && value.is_object() && index < 0) {
      value.for_each_member([&](std::string_view name, JsonValue lists) {
        document.skeletons.emplace_back(name, skeleton_lists_in(lists));
      });
    } else if (member != "shapes") {
      reader.note_member(record, member, value);
    } else if (auto point = read_point(reader, record, static_cast<int>(index), value)) {
      document.points.push_back(std::move(*point));
    } else if (auto shape = read_shape(reader, record, static_cast<int>(index), value)) {
      document.shapes.push_back(std::move(*shape));
    }
  });
  return document;
}

/// The picture inside the label file serves where no file does. It is unpacked into the cache, under its own hash.
void choose_picture(Reader& reader, ImageRecord& record, const Document& document) {
  const auto embedded = parse_image_header(document.image_bytes);
  if (!embedded) return;
  if (record.found) {
    const ImageHeader on_disk = parse_image_header(read_file(record.image.path)).value_or(ImageHeader{});
    const auto fits = [&](Size size) {
      return on_disk.size != Size{} &&
             (on_disk.size == size || (on_disk.orientation > 4 && on_disk.size == Size{size.height, size.width}));
    };
    if (fits(embedded->size)) return;
    const bool is_stale = fits(record.declared.value_or(Size{}));
    reader.report(record, -1,
                  fmt::format("embedded {} x {}, {} {} x {}", embedded->size.width, embedded->size.height,
                              record.image.path.filename().string(), on_disk.size.width, on_disk.size.height),
                  is_stale ? problems::stale_embedded : problems::embedded_differs);
    if (is_stale) return;
  }
  const fs::path copy =
      cache_folder() / "embedded" / sha256(document.image_bytes) /
      (fs::path(record.label_file).stem() += embedded->encoding.codec == Codec::png ? ".png" : ".jpg");
  if (!fs::exists(copy) || read_file(copy) != document.image_bytes) write_file(copy, document.image_bytes);
  add_remaker(copy, [copy, file = record.label_file] {
    stream_json(file, [&](std::string_view member, int64_t /*index*/, JsonValue value) {
      if (member == "imageData" && value) write_file(copy, from_base64(value.text()));
    });
  });
  add_stand_in(copy, record.label_file);
  record.replaced = record.found ? record.image.path.native() : "";
  record.image.path = copy;
  record.found = true;
}

void read_labelme_file(Reader& reader, ImageRecord& record) {
  const fs::path file = record.label_file;
  Document document = read_document(reader, record);
  if (document.width || document.height) record.declared = declared_size(document.width, document.height);
  if (const auto image = reader.source.folders.resolve(file.parent_path(), document.image_path);
      image && is_image_name(*image) && fold(image->stem().native()) == fold(file.stem().native())) {
    record.image.path = *image;
    if (record.split.empty() && is_inside(*image, reader.source.root))
      record.split = split_of_file(*image, reader.source.root);
  } else {
    pair_with_image(reader, record, document.image_path);
  }
  choose_picture(reader, record, document);

  Size size = record.declared.value_or(Size{});
  const auto is_bitmap = [](const LabelMeShape& shape) { return shape.mask_png.has_value(); };
  if (size == Size{} && record.found && std::ranges::any_of(document.shapes, is_bitmap))
    size = inspect_image(record.image.path).size;
  ShapeGroups groups(record, size);
  for (auto& [label, group, png] : document.shapes) {
    if (png && label.numbers && std::isfinite(label.numbers->front())) {
      const cv::Point corner(static_cast<int>(label.numbers->at(0)), static_cast<int>(label.numbers->at(1)));
      label.mask = rle_from_bitmap(read_mask_values(file, *png).values != 0, corner, size);
      label.numbers.reset();
    }
    // An editor keeps the scores of shapes that a person has been through, and writes its own version.
    label.is_scored &= document.version == written_labelme_version;
    groups.add(std::move(label), group);
  }
  for (const auto& [name, lists] : document.skeletons) {
    if (const auto entry = reader.labels.entry_by_name.find(name); entry != reader.labels.entry_by_name.end())
      declare_points(reader.labels.classes[entry->second], skeleton_from(lists, {.file = file}, reader.findings));
  }
  attach_points(reader, record, groups.members(), document.points);
}

}  // namespace

void read_labelme(Reader& reader) {
  Source& source = reader.source;
  const std::vector<fs::path> files = source.files_of("labelme");
  if (files.empty()) return;
  for (const fs::path& file : source.files_ending(".json")) {
    // Named after an image, it is a label file that has been damaged.
    const FileKind& kind = source.kind_of(file);
    if (!kind.format.empty() || !source.finder().is_named_after_picture(file)) continue;
    reader.used_files.insert(file);
    reader.findings.attempt([&] {
      stream_json(file, [](std::string_view, int64_t, JsonValue) {});
      reader.refuse(file, "shapes", "the file has no list of shapes");
    });
  }
  read_sidecars(reader, files, [&](ImageRecord& record) { read_labelme_file(reader, record); });
}

}  // namespace lanner
