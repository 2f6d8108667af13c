#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <cmath>
#include <numbers>

#include "lanner/dataset/drafts.h"
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

/// Whole numbers of any width, from bytes that give their highest bit first.
class BitStream {
 public:
  explicit BitStream(std::vector<float> bytes) : bytes_(std::move(bytes)) {}

  int64_t take(int64_t bits) {
    int64_t value = 0;
    for (; bits > 0; --bits, ++at_) {
      const float byte = at_ / 8 < bytes_.size() ? bytes_[at_ / 8] : -1;
      is_broken = is_broken || !(byte >= 0 && byte < 256);
      value = value << 1 | (is_broken ? 0 : static_cast<int>(byte) >> (7 - at_ % 8) & 1);
    }
    return value;
  }

  bool is_broken = false;

 private:
  std::vector<float> bytes_;
  size_t at_ = 0;
};

/// A brush mask is an RGBA picture, packed as runs of repeated or of listed samples. Its alpha is the mask.
/// Nothing where the runs do not fill `size`.
std::optional<Rle> read_brush(JsonValue bytes, Size size) {
  BitStream stream(bytes.coordinates());
  const int64_t samples = stream.take(32);
  const int64_t sample_bits = stream.take(5) + 1;
  std::array<int64_t, 4> length_bits{};
  for (int64_t& bits : length_bits) bits = stream.take(4) + 1;
  if (size == Size{} || samples != 4 * pixel_count(size)) return std::nullopt;
  cv::Mat alpha(size.height, size.width, CV_8U, cv::Scalar(0));
  for (int64_t at = 0; at < samples;) {
    const bool repeats = stream.take(1) != 0;
    const int64_t end = at + 1 + stream.take(length_bits.at(stream.take(2)));
    if (end > samples || stream.is_broken) return std::nullopt;
    if (repeats)
      std::fill(alpha.data + at / 4, alpha.data + end / 4, cv::saturate_cast<uint8_t>(stream.take(sample_bits)));
    for (; !repeats && at < end; ++at) {
      const auto sample = cv::saturate_cast<uint8_t>(stream.take(sample_bits));
      if (at % 4 == 3) alpha.data[at / 4] = sample;
    }
    at = end;
  }
  double strongest = 0;
  cv::minMaxLoc(alpha, nullptr, &strongest);
  return rle_from_bitmap(alpha > strongest / 2, {}, size);
}

/// One region. The full export keeps its `value` inside the result, and JSON-MIN has both in one object.
struct Region {
  JsonValue result;
  JsonValue value;
};

std::vector<JsonValue> names_in(JsonValue value) {
  std::vector<JsonValue> names;
  value.for_each_member([&](std::string_view member, JsonValue list) {
    if (member.ends_with("labels") && names.empty()) names = list.items();
  });
  return names;
}

/// Such as "rectangle", also where it has lost its numbers, which Label Studio then writes as null.
bool is_of_kind(const Region& region, const std::string& kind) {
  return region.result["type"].text().starts_with(kind) || region.value[kind + "labels"];
}

/// Gives the label its shape, in shares of the image's sides. False, with a report, where it has none.
bool read_region_shape(Reader& reader, const ImageRecord& record, const Region& region, Label& label) {
  const JsonValue value = region.value;
  const auto at = [&](const char* member) { return value[member].number().value_or(NAN); };
  const double radians = value["rotation"].number().value_or(0) * std::numbers::pi / 180;
  // Angles are those of pixels, and numbers are percentages.
  const Size size = record.declared.value_or(Size{1000, 1000});
  const double across = size.width / 100.0;
  const double down = size.height / 100.0;
  const auto as_shares = [&](Polygon pixels) {
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] /= static_cast<float>(i % 2 == 0 ? size.width : size.height);
    return pixels;
  };
  std::string fault = radians != 0 && !record.declared ? "a turned shape needs original_width and original_height" : "";
  if (value["rle"]) {
    limits::require_within(pixel_count(size), limits::mask_pixels, "pixels in a mask", record.label_file);
    auto rle = read_brush(value["rle"], record.declared.value_or(Size{}));
    if (rle) label.mask = std::move(*rle);
    if (!rle) fault = "the brush's runs do not fill original_width x original_height";
  } else if (value["points"]) {
    Polygon points = value["points"].coordinates();
    for (float& percentage : points) percentage /= 100;
    label.mask = outline_in(record.label_file, std::move(points));
  } else if (value["radiusX"]) {
    label.mask = Polygons{as_shares(
        ellipse_outline(at("x") * across, at("y") * down, at("radiusX") * across, at("radiusY") * down, radians))};
  } else if (value["height"] || is_of_kind(region, "rectangle")) {
    // A rectangle turns about its first corner.
    Polygon corners;
    const double width = at("width") * across;
    const double height = at("height") * down;
    for (const auto& [along, below] : {std::pair{0.0, 0.0}, {width, 0.0}, {width, height}, {0.0, height}}) {
      corners.push_back(static_cast<float>(at("x") * across + along * std::cos(radians) - below * std::sin(radians)));
      corners.push_back(static_cast<float>(at("y") * down + along * std::sin(radians) + below * std::cos(radians)));
    }
    label.numbers = corners_around(as_shares(corners));
    if (radians != 0) reader.orient(record, label, as_shares(corners));
  } else {
    reader.report(record, label.position, value.json(), problems::skipped_shape);
    return false;
  }
  if (!fault.empty()) reader.report(record, label.position, fault);
  return fault.empty();
}

bool has_shape(const Region& region, Edition edition) {
  const JsonValue value = region.value;
  if (value["x"] || value["points"] || value["rle"] || value["sequence"] || value["vertices"] || value["imageDataURL"])
    return true;
  return edition > Edition::first && (value["y"] || value["height"] || is_of_kind(region, "rectangle") ||
                                      is_of_kind(region, "polygon") || is_of_kind(region, "ellipse"));
}

bool is_point(const Region& region) {
  const JsonValue value = region.value;
  return is_of_kind(region, "keypoint") || (value["x"] && !value["height"] && !value["radiusX"] &&
                                            !is_of_kind(region, "rectangle") && !is_of_kind(region, "ellipse"));
}

std::string shape_text(JsonValue value) {
  return value["x"].json() + value["y"].json() + value["points"].json() + value["rle"].json();
}

/// JSON-MIN has no ids to tell that the results of a drawing tool and of a naming tool are one region.
void drop_unnamed_twins(std::vector<Region>& regions) {
  std::set<std::string> named;
  for (const Region& region : regions) {
    if (!names_in(region.value).empty()) named.insert(shape_text(region.value));
  }
  std::erase_if(regions, [&](const Region& region) {
    return names_in(region.value).empty() && named.contains(shape_text(region.value));
  });
}

void read_regions(Reader& reader, ImageRecord& record, const std::vector<Region>& regions) {
  // With separate tools for drawing and naming, a region is several results of one id.
  std::map<std::string, std::vector<JsonValue>> names_by_id;
  for (const auto& [result, value] : regions) {
    if (auto names = names_in(value); !names.empty()) names_by_id.try_emplace(result["id"].key(), std::move(names));
    const Size size = declared_size(result["original_width"].number(), result["original_height"].number());
    if (size != Size{} && !record.declared) record.declared = size;
  }
  std::map<std::string, std::string> shapes_by_id;
  GroupMembers owners;
  std::vector<DrawnPoint> points;
  for (int position = -1; const Region& region : regions) {
    const JsonValue result = region.result;
    const JsonValue value = region.value;
    Label label{.position = ++position};
    const std::string id = result["id"].key();
    const std::string shape = shape_text(value);
    const auto [first, is_new] = shapes_by_id.try_emplace(id, shape);
    const bool repeats = !id.empty() && !is_new && first->second == shape;
    if (!has_shape(region, reader.source.options.edition) || repeats) {
      if (const std::string_view type = result["type"].text();
          names_in(value).empty() && !is_one_of(type, {"rectangle", "polygon", "ellipse", "brush"}))
        reader.note_field(record, position, type.empty() ? "result" : type, (value ? value : result).json());
      if (is_new) shapes_by_id.erase(first);
      continue;
    }
    const std::vector<JsonValue> names = names_in(value).empty() && !id.empty() ? names_by_id[id] : names_in(value);
    if (reader.reads_finer_shapes() && is_point(region) && !names.empty()) {
      const Keypoint point{value["x"].coordinate() / 100, value["y"].coordinate() / 100, 2};
      points.push_back({names[0].key(), point, result["parentID"].key(), position});
      continue;
    }
    if (!read_region_shape(reader, record, region, label)) continue;
    if (names.empty() && result["type"].text().ends_with("labels")) {
      reader.report(record, position, "the region has no label");
      continue;
    }
    label.class_entry = reader.labels.class_named(names.empty() ? "object" : names[0].key());
    if (names.size() > 1) reader.note_field(record, position, "labels after the first", names[1].key());
    const auto take = [&](std::string_view member, JsonValue field) {
      if (member.ends_with("labels") ||
          is_one_of(member,
                    {"x", "y", "width", "height", "rotation", "radiusX", "radiusY", "points", "closed", "rle", "format",
                     "value", "type", "from_name", "to_name", "origin", "original_width", "original_height"}))
        return;
      reader.take_member(record, label, member, field);
    };
    value.for_each_member(take);
    result.for_each_member(take);
    if (!id.empty()) owners.emplace(id, record.labels.size());
    record.labels.push_back(std::move(label));
  }
  attach_points(reader, record, owners, points);
}

/// The annotation that counts: the ground truth, or else the last that was not skipped.
JsonValue chosen_annotation(Reader& reader, const ImageRecord& record, JsonValue task) {
  std::vector<JsonValue> all = task[task["annotations"] ? "annotations" : "completions"].items();
  std::erase_if(all,
                [](JsonValue one) { return one["was_cancelled"].number() > 0.0 || one["skipped"].number() > 0.0; });
  if (all.size() > 1) reader.report(record, -1, record.image.path.native(), problems::several_annotations);
  const auto truth = std::ranges::find_if(all, [](JsonValue one) { return one["ground_truth"].number() > 0.0; });
  return truth != all.end() ? *truth : all.empty() ? JsonValue() : all.back();
}

/// Lanner's own prediction, in a task that has not been through Label Studio: an export always lists annotations.
JsonValue draft_in(JsonValue task) {
  const std::vector<JsonValue> all = task["predictions"].items();
  const bool is_ours = all.size() == 1 && all[0]["model_version"].text() == drafts_model_version;
  return is_ours && !task["annotations"] ? all[0] : JsonValue();
}

/// JSON-MIN has a record for each annotation of a task, and one for a task that has none.
class ShortExport {
 public:
  explicit ShortExport(Reader& reader) : reader_(reader) {}

  /// Of one task's records, the latest counts.
  void add(JsonValue task, ImageRecord record, std::vector<Region> regions) {
    const auto has = [&](const char* member) { return !task[member].key().empty(); };
    if (regions.empty() && !has("annotation_id") && !has("annotator"))
      return reader_.report(record, -1, record.image.path.native(), problems::unfinished_image);
    std::vector<ImageRecord>& records = reader_.labels.records;
    const Latest own{records.size(),
                     {std::string(task["created_at"].text()), task["annotation_id"].number().value_or(0)}};
    const auto [entry, is_new] = tasks_.try_emplace({task["id"].key(), record.image.path}, own);
    Latest& latest = entry->second;
    if (!is_new && !std::exchange(latest.has_others, true))
      reader_.report(record, -1, record.image.path.native(), problems::several_annotations);
    if (!is_new && own.time <= latest.time) return;
    latest.time = own.time;
    drop_unnamed_twins(regions);
    read_regions(reader_, record, regions);
    (is_new ? records.emplace_back() : records[latest.record]) = std::move(record);
  }

 private:
  struct Latest {
    size_t record = 0;
    std::pair<std::string, double> time;
    bool has_others = false;
  };

  Reader& reader_;
  std::map<std::pair<std::string, std::string>, Latest> tasks_;
};

void read_task(Reader& reader, const fs::path& file, int64_t index, JsonValue task, ShortExport& short_export) {
  ImageRecord record = reader.record_in(file);
  const bool is_full = task["data"].is_object();
  const JsonValue data = is_full ? task["data"] : task;
  std::vector<Region> regions;
  record.image.path = data["image"].text();
  data.for_each_member([&](std::string_view member, JsonValue value) {
    const std::string_view text = value.text();
    const std::vector<JsonValue> items = value.items();
    if (record.image.path.empty() && (is_image_name(text.substr(0, text.find('?'))) || is_image_name(text))) {
      record.image.path = text;
    } else if (!is_full && std::ranges::any_of(items, [](JsonValue item) { return bool{item["original_width"]}; })) {
      for (const JsonValue item : items) regions.push_back({item, item});
    } else if (!take_split(record, member, text) &&
               !is_one_of(member, {"image", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"})) {
      reader.note_member(record, member, value);
    }
  });
  if (record.image.path.empty()) return reader.refuse(file, fmt::format("[{}]", index), "the task names no image");
  if (!is_full && reader.source.options.edition > Edition::first)
    return short_export.add(task, std::move(record), std::move(regions));
  if (is_full) {
    const JsonValue draft = draft_in(task);
    const JsonValue annotation = draft ? draft : chosen_annotation(reader, record, task);
    if (!draft && !task["predictions"].items().empty())
      reader.note_field(record, -1, "predictions", "a model's, and no labels");
    if (!annotation) return reader.report(record, -1, record.image.path.native(), problems::unfinished_image);
    for (const JsonValue result : annotation["result"].items()) regions.push_back({result, result["value"]});
  }
  read_regions(reader, record, regions);
  reader.labels.records.push_back(std::move(record));
}

}  // namespace

void read_label_studio(Reader& reader) {
  read_listings(reader, reader.source.files_of("label-studio"), [&](const fs::path& file) {
    ShortExport short_export(reader);
    stream_json(
        file,
        [&](std::string_view, int64_t index, JsonValue task) { read_task(reader, file, index, task, short_export); },
        {.takes_bare_list = true});
  });
}

}  // namespace lanner
