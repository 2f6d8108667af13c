#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lanner/base/files.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/json_stream.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

struct Shape {
  int index = 0;
  std::string label;
  std::string group;
  std::string type;
  std::vector<float> points;
  std::string mask_png;
};

struct Document {
  std::vector<Shape> shapes;
  std::string image_path;
  std::string image_bytes;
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

Place shape_place(const fs::path& file, int64_t index, std::string_view excerpt) {
  return {.file = file, .record = fmt::format("shapes[{}]", index), .excerpt = excerpt_of(excerpt)};
}

Document read_document(const fs::path& file, Findings& findings) {
  Document document;
  stream_json(file, [&](std::string_view member, int64_t index, JsonValue value) {
    if (member == "imagePath") document.image_path = trim(value.text());
    if (member == "imageData") document.image_bytes = from_base64(value.text());
    if (member == "imageWidth") document.width = value.number();
    if (member == "imageHeight") document.height = value.number();
    if (member != "shapes" || (index < 0 && !value)) return;
    Shape shape{.index = static_cast<int>(index),
                .label = value["label"].key(),
                .group = value["group_id"].key(),
                .type = fold(trim(value["shape_type"].text())),
                .points = value["points"].coordinates(),
                .mask_png = from_base64(value["mask"].text())};
    limits::require_within(std::ssize(shape.points) / 2, limits::vertices, "vertices in one object", file);
    if (trim(shape.label).empty() || !value["points"].is_list()) {
      return findings.add(problems::bad_record, shape_place(file, index, "no label or no points: " + value.json()));
    }
    document.shapes.push_back(std::move(shape));
  });
  return document;
}

/// Close enough that no chord strays a tenth of a pixel. A multiple of four vertices keeps the box exact.
Polygon circle_outline(const std::vector<float>& points) {
  const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
  const int count = 4 * (std::isfinite(radius) ? static_cast<int>(std::clamp(2 * std::sqrt(radius), 8.0, 256.0)) : 1);
  Polygon outline;
  for (int i = 0; i < count; ++i) {
    const double angle = 2 * std::numbers::pi * i / count;
    outline.insert(outline.end(), {static_cast<float>(points[0] + radius * std::cos(angle)),
                                   static_cast<float>(points[1] + radius * std::sin(angle))});
  }
  return outline;
}

/// No mask where the shape has no inside.
Mask mask_of(const Shape& shape, Size size, const fs::path& file) {
  const std::vector<float>& points = shape.points;
  if (!std::ranges::all_of(points, [](float value) { return std::isfinite(value); })) return Polygons{{NAN, NAN}};
  if (shape.type == "rectangle" && points.size() == 4) return Polygons{box_outline(polygons_bounds({points}))};
  if (shape.type == "circle" && points.size() == 4) return Polygons{circle_outline(points)};
  if (shape.type.empty() || shape.type == "polygon" || has_word(shape.type, {"rectangle", "rotation"}))
    return Polygons{points};
  if (shape.type != "mask" || points.size() != 4) return {};
  const Box box = polygons_bounds({points});
  const auto whole = [](float value) {
    return static_cast<int>(std::clamp<float>(value, -limits::side_pixels, limits::side_pixels));
  };
  return rle_from_bitmap(read_bitmap(file, shape.mask_png), {whole(box.x1), whole(box.y1)}, size);
}

void add_part(Mask& mask, Mask part, Size size) {
  auto* polygons = std::get_if<Polygons>(&mask);
  if (auto* more = std::get_if<Polygons>(&part); polygons != nullptr && more != nullptr) {
    polygons->push_back(std::move(more->front()));
    return;
  }
  mask = rle_union(to_rle(mask, size), to_rle(part, size));
}

/// The picture inside the label file serves where no file does. It is unpacked into the cache, under its own hash.
void choose_picture(ImageRecord& record, const Document& document, Findings& findings) {
  const auto embedded = parse_image_header(document.image_bytes);
  if (!embedded) return;
  if (record.found) {
    const auto on_disk = parse_image_header(read_file(record.image.path));
    const Size turned{embedded->size.height, embedded->size.width};
    if (on_disk && (on_disk->size == embedded->size || (on_disk->orientation > 4 && on_disk->size == turned))) return;
    const Size size = on_disk ? on_disk->size : Size{};
    findings.add(problems::embedded_differs,
                 {.file = record.label_file,
                  .excerpt = fmt::format("embedded {} x {}, {} {} x {}", embedded->size.width, embedded->size.height,
                                         record.image.path.filename().string(), size.width, size.height)});
  }
  const fs::path copy =
      cache_folder() / "embedded" / sha256(document.image_bytes) /
      (fs::path(record.label_file).stem() += embedded->encoding.codec == Codec::png ? ".png" : ".jpg");
  if (!fs::exists(copy)) write_file(copy, document.image_bytes);
  record.replaced = record.found ? record.image.path.native() : "";
  record.image.path = copy;
  record.found = true;
}

void read_image_record(const fs::path& file, const Source& source, ImageFinder& finder, Labels& labels,
                       Findings& findings) {
  const Document document = read_document(file, findings);
  ImageRecord record{.split = split_of_file(file, source.root), .label_file = file};
  if (document.width || document.height) record.declared = declared_size(document.width, document.height);
  if (const auto image = source.folders.resolve(file.parent_path(), document.image_path);
      image && is_image_name(*image) && fold(image->stem().native()) == fold(file.stem().native())) {
    record.image.path = *image;
  } else {
    pair_with_image(record, document.image_path, finder, source.image_root, findings);
  }
  choose_picture(record, document, findings);

  Size size = record.declared.value_or(Size{});
  if (size == Size{} && record.found && std::ranges::count(document.shapes, "mask", &Shape::type) > 0)
    size = inspect_image(record.image.path).size;
  std::map<std::pair<std::string, std::string>, size_t> groups;
  for (const Shape& shape : document.shapes) {
    Mask mask = mask_of(shape, size, file);
    if (!has_mask(mask)) {
      findings.add(problems::skipped_shape,
                   shape_place(file, shape.index, fmt::format("{}: {}", shape.label, shape.type)));
      continue;
    }
    const size_t group = shape.group.empty()
                             ? record.labels.size()
                             : groups.try_emplace({shape.label, shape.group}, record.labels.size()).first->second;
    if (group < record.labels.size()) {
      add_part(record.labels[group].mask, std::move(mask), size);
    } else {
      record.labels.push_back(
          {.class_entry = labels.class_named(shape.label), .position = shape.index, .mask = std::move(mask)});
    }
  }
  labels.records.push_back(std::move(record));
}

}  // namespace

Labels read_labelme(const Source& source, Findings& findings) {
  Labels labels{.record_list = "shapes"};
  ImageFinder finder(source.folders, source.image_root);
  std::vector<fs::path> files;
  std::vector<fs::path> unknown;
  for (const fs::path& file : source.files_ending(".json")) {
    const JsonKind kind = guess_json_kind(file);
    if (kind != JsonKind::coco) (kind == JsonKind::labelme ? files : unknown).push_back(file);
  }
  if (files.empty()) return labels;
  for (const fs::path& file : unknown) {
    // Named after an image, it is a label file that has been damaged.
    if (finder.find(file.stem().native(), "", file, "").empty()) continue;
    findings.attempt([&] {
      read_document(file, findings);
      findings.add(problems::bad_record,
                   {.file = file, .record = "shapes", .excerpt = "the file has no list of shapes"});
    });
  }
  for (size_t i = 0; i < files.size(); ++i) {
    findings.attempt([&] { read_image_record(files[i], source, finder, labels, findings); });
    report_reading(source, i + 1, files.size());
  }
  refuse_shared_images(labels, findings);
  if (source.file.empty() && !findings.has_errors()) add_unlabelled_images(labels, finder, source.image_root);
  return labels;
}

}  // namespace lanner
