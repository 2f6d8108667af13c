#include "lanner/dataset/formats/coco_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/formats/points.h"
#include "lanner/dataset/input/json_stream.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/labels.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr std::array<std::string_view, 4> coco_list_names{"images", "categories", "annotations", ""};

/// Nothing where the counts are neither a list of whole numbers nor a compressed string.
std::optional<std::vector<uint32_t>> read_runs(JsonValue counts) {
  if (counts.is_text()) return parse_rle_counts(counts.text());
  std::vector<uint32_t> runs;
  for (const JsonValue count : counts.items()) {
    const double run = count.number().value_or(-1);
    if (!(run >= 0 && run < 0x1p32)) return std::nullopt;
    runs.push_back(static_cast<uint32_t>(run));
  }
  return runs;
}

template <typename Real>
class RecordParser {
 public:
  RecordParser(CocoRecord<Real>& record, const fs::path& file, CocoReading reading)
      : record_(record), file_(file), reading_(reading) {}

  void read(JsonValue object) {
    if (record_.position < 0) return note(Kind::unreadable, "", "it must be a list", object);
    if (!object.is_object()) return note(Kind::unreadable, "", "each record must be an object in braces", object);
    if (record_.list != CocoList::images && record_.list != CocoList::categories)
      return object.for_each_member([this](std::string_view key, JsonValue value) { read_instance_field(key, value); });

    object.for_each_member([this](std::string_view key, JsonValue value) {
      if (record_.list == CocoList::categories && reading_.finer_shapes && is_skeleton_key(key)) return;
      if (record_.list == CocoList::images ? !is_one_of(key, {"file_name", "width", "height"})
                                           : !is_one_of(key, {"name", "supercategory"}))
        keep_other(key, value);
    });
    if (const JsonValue id = object["id"]) record_.id = id_in("id", "id must be a whole number or a string", id);
    if (record_.list == CocoList::categories) {
      record_.name = object["name"].key();
      record_.supercategory = object["supercategory"].text();
      if (reading_.finer_shapes) record_.skeleton = skeleton_lists_in(object);
      return;
    }
    record_.name = object["file_name"].text();
    if (record_.name.empty()) record_.name = object["coco_url"].text();
    if (!reading_.segmentations) return;
    record_.width = side_in("width", object["width"]);
    record_.height = side_in("height", object["height"]);
  }

  void keep_other(std::string_view key, JsonValue value) {
    if (!reading_.other_fields || key == "id") return;
    flatten_field(key, value, [this](std::string_view name, std::string_view text) {
      record_.other_fields.emplace_back(name, text);
    });
  }

 private:
  using Kind = CocoFlaw::Kind;

  void note(Kind kind, std::string_view key, std::string_view rule, JsonValue value) {
    record_.flaws.push_back({kind, key, rule, excerpt_of(value.json())});
  }

  void read_instance_field(std::string_view key, JsonValue value) {
    if (key == "image_id") {
      record_.image_id = id_in("image_id", "image_id must be a whole number or a string", value);
    } else if (key == "category_id") {
      record_.category_id = id_in("category_id", "category_id must be a whole number or a string", value);
    } else if (key == "bbox") {
      read_box(value);
    } else if (key == "score") {
      record_.score = number_in("score", "score must be a finite number", value);
    } else if (reading_.results && (key == "file" || key == "class") && value.is_text()) {
      (key == "file" ? record_.file : record_.class_name) = value.text();
    } else if (key == "area") {
      record_.area = number_in("area", "area must be a finite number", value);
    } else if (key == "iscrowd") {
      read_crowd(value);
    } else if (key == "segmentation" && reading_.segmentations) {
      read_mask(value);
    } else if (!reading_.finer_shapes || !read_finer_field(key, value)) {
      keep_other(key, value);
    }
  }

  static bool is_skeleton_key(std::string_view key) {
    return key == "keypoints" || SkeletonLists().numbers_under(key) != nullptr;
  }

  /// False for any other field, and for one in another form.
  bool read_finer_field(std::string_view key, JsonValue value) {
    if (key == "num_keypoints") return (record_.num_keypoints = value.number()).has_value();
    if (!value.is_list() || !is_one_of(key, {"keypoints", "obb"})) return false;
    std::vector<Real> n = value.coordinates<Real>();
    if (key == "obb") {
      if (n.size() == 5 && all_finite(n)) record_.obb = {n[0], n[1], n[2], n[3], n[4]};
      return record_.obb.has_value();
    }
    if (!n.empty() && std::isnan(n[0]) && value.items()[0].is_object()) return false;
    record_.keypoints = std::move(n);
    return true;
  }

  std::optional<CocoId> id_in(std::string_view key, std::string_view rule, JsonValue value) {
    if (const auto whole = value.integer()) return *whole;
    const double number = value.is_text() ? 0 : value.number().value_or(0);
    std::string text = value.key();
    if (text.empty()) {
      note(Kind::unreadable, key, rule, value);
      return std::nullopt;
    }
    if (number != std::floor(number)) {
      note(Kind::irregular, key, rule, value);
    } else if (!value.is_text() && std::abs(number) < 0x1p53) {
      return static_cast<int64_t>(number);  // such as 7.0, from a table of floats
    }
    return text;
  }

  std::optional<double> number_in(std::string_view key, std::string_view rule, JsonValue value) {
    const auto number = value.number();
    if (!number || !std::isfinite(*number)) note(Kind::irregular, key, rule, value);
    return number;
  }

  /// Within the limit, a run over a whole image fits in 32 bits.
  std::optional<double> side_in(std::string_view key, JsonValue value) {
    const auto side = value.number();
    if (value && !(side >= 0.0 && side <= 65535.0 && *side == std::floor(*side)))
      note(Kind::irregular, key, "width and height must be whole numbers up to 65,535", value);
    return side;
  }

  static bool all_finite(const std::vector<Real>& numbers) {
    return std::ranges::all_of(numbers, [](Real number) { return std::isfinite(number); });
  }

  void read_box(JsonValue value) {
    constexpr std::string_view rule = "bbox must be four finite numbers";
    const std::vector<Real> numbers = value.coordinates<Real>();
    if (numbers.size() == 4) {
      record_.box = {numbers[0], numbers[1], numbers[2], numbers[3]};
      if (!all_finite(numbers)) note(Kind::irregular, "bbox", rule, value);
    } else if (!value.is_list() || !numbers.empty()) {
      note(Kind::unreadable, "bbox", rule, value);
    }
  }

  void read_crowd(JsonValue value) {
    const auto number = value.number();
    const std::string word = number ? "" : fold(trim(value.text()));
    record_.crowd = number.value_or(0) > 0 || word == "true";
    if (number >= 0.0 || word == "true" || word == "false") return;
    note(word.empty() ? Kind::irregular : Kind::unreadable, "iscrowd", "iscrowd must be 0 or 1", value);
  }

  static constexpr std::string_view mask_rule =
      "segmentation must be a list of polygons, or counts that add up to its size";

  void read_mask(JsonValue value) {
    if (value["counts"] || value["size"]) return read_rle(value);
    if (!value.is_list()) {
      const bool is_blank = value.is_object() || (value.is_text() && value.text().empty());
      return note(is_blank ? Kind::irregular : Kind::unreadable, "segmentation", mask_rule, value);
    }
    std::vector<JsonValue> parts = value.items();
    if (parts.size() == 1 && parts[0].is_object()) return read_rle(parts[0]);
    bool regular = std::ranges::all_of(parts, &JsonValue::is_list);
    // One polygon, without the outer list: as numbers, or as [x, y] pairs.
    const auto is_pair = [](JsonValue part) { return part.items().size() == 2 && part.items()[0].number(); };
    if (!parts.empty() && (parts[0].number() || (parts.size() > 2 && std::ranges::all_of(parts, is_pair)))) {
      regular = false;
      parts = {value};
    }
    std::vector<std::vector<Real>> polygons;
    int64_t numbers = 0;
    polygons.reserve(parts.size());
    for (const JsonValue part : parts) {
      if (std::vector<Real> polygon = part.coordinates<Real>(); !polygon.empty()) {
        numbers += std::ssize(polygon);
        regular = regular && all_finite(polygon);
        polygons.push_back(std::move(polygon));
      }
    }
    limits::require_within(numbers / 2, limits::vertices, "vertices in one object", file_);
    if (!regular) note(Kind::irregular, "segmentation", mask_rule, value);
    if (!polygons.empty()) record_.mask = std::move(polygons);
  }

  void read_rle(JsonValue value) {
    const std::vector<JsonValue> sides = value["size"].items();
    Rle rle{sides.size() == 2 ? declared_size(sides[1].number(), sides[0].number()) : Size{},
            read_runs(value["counts"]).value_or(std::vector<uint32_t>())};
    if (!rle_is_whole(rle)) return note(Kind::broken_rle, "segmentation", mask_rule, value);
    record_.mask = std::move(rle);
  }

  CocoRecord<Real>& record_;
  const fs::path& file_;
  CocoReading reading_;
};

}  // namespace

std::string id_text(const CocoId& id) {
  const auto* number = std::get_if<int64_t>(&id);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(id);
}

std::string_view name_of(CocoList list) { return coco_list_names.at(static_cast<size_t>(list)); }

Place place_of(const fs::path& file, CocoList list, int64_t position, std::string excerpt) {
  return {.file = file,
          .record = position < 0 ? std::string(name_of(list)) : fmt::format("{}[{}]", name_of(list), position),
          .excerpt = std::move(excerpt)};
}

template <typename Real>
bool read_coco_records(const fs::path& file, CocoReading reading, const std::function<void(CocoRecord<Real>&)>& take) {
  const auto visit = [&](std::string_view member, int64_t index, JsonValue value) {
    const auto list = static_cast<CocoList>(std::ranges::find(coco_list_names, member) - coco_list_names.begin());
    if (list > CocoList::bare && index <= 0 && reading.other_fields) {
      CocoRecord<Real> others{CocoList::bare, -1};
      RecordParser(others, file, reading).keep_other(member, value);
      return take(others);
    }
    if (list > (reading.results ? CocoList::bare : CocoList::annotations) || (index < 0 && !value)) return;
    CocoRecord<Real> record{list, index};
    RecordParser(record, file, reading).read(value);
    take(record);
  };
  const auto lists = stream_json(file, visit, {.takes_bare_list = reading.results});
  return lists.contains("annotations") || lists.contains("");
}

template bool read_coco_records(const fs::path&, CocoReading, const std::function<void(CocoRecord<float>&)>&);
template bool read_coco_records(const fs::path&, CocoReading, const std::function<void(CocoRecord<double>&)>&);

}  // namespace lanner
