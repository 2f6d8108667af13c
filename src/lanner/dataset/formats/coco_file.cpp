#include "lanner/dataset/formats/coco_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "lanner/dataset/formats/label_store.h"
#include "lanner/dataset/input/json_stream.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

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

/// Numbers ids from 0 as they are first seen. Small whole ids, the usual kind, need no hashing.
class IdNumbers {
 public:
  int number_of(const std::string& id) {
    constexpr size_t most_direct = 1 << 22;
    size_t value = 0;
    const char* end = id.data() + id.size();
    const bool direct = id.size() < 8 && std::from_chars(id.data(), end, value).ptr == end && value < most_direct &&
                        (id[0] != '0' || id.size() == 1);
    if (direct && value >= direct_.size()) direct_.resize(value + 1, -1);
    int& number = direct ? direct_[value] : hashed_.try_emplace(id, -1).first->second;
    if (number < 0) {
      number = static_cast<int>(ids.size());
      ids.push_back(id);
    }
    return number;
  }

  std::vector<std::string> ids;

 private:
  std::vector<int> direct_;
  std::unordered_map<std::string, int> hashed_;
};

/// The three lists may come in any order, so ids are joined once the file has ended.
class CocoReader {
 public:
  CocoReader(const fs::path& file, Labels& labels, Findings& findings)
      : file_(file), labels_(labels), findings_(findings) {}

  bool read() {
    bool is_coco = false;
    stream_json(file_, [&](std::string_view list, int64_t index, JsonValue record) {
      if (list != "annotations" && list != "images" && list != "categories") return;
      if (index < 0 && !record) return;
      is_coco = true;
      list_ = list == "annotations" ? "annotations" : list == "images" ? "images" : "categories";
      index_ = static_cast<int>(index);
      if (index < 0 || !record.is_object()) return refuse(index < 0 ? "not a list" : "not an object", record);
      if (list == "annotations") read_annotation(record);
      if (list == "images") read_image(record);
      if (list == "categories") read_category(record);
    });
    join();
    return is_coco;
  }

 private:
  struct Listed {
    int index = 0;   ///< in the file's list
    int number = 0;  ///< of its id
  };

  Place place(std::string excerpt) const {
    return {.file = file_,
            .record = index_ < 0 ? std::string(list_) : fmt::format("{}[{}]", list_, index_),
            .excerpt = std::move(excerpt)};
  }

  void refuse(std::string_view reason, JsonValue value) {
    findings_.add(problems::bad_record, place(fmt::format("{}: {}", reason, excerpt_of(value.json()))));
  }

  int class_entry(const std::string& key) {
    const auto [entry, is_new] = entries_.try_emplace(key, labels_.classes.size());
    if (is_new) {
      limits::require_within(std::ssize(entries_), limits::classes, "classes", file_);
      labels_.classes.push_back({.key = key, .table = file_});
    }
    return entry->second;
  }

  void read_category(JsonValue record) {
    const std::string key = record["id"].key();
    const std::string name = record["name"].key();
    if (key.empty() || trim(name).empty()) return refuse("no id or no name", record);
    ClassEntry& entry = labels_.classes[class_entry(key)];
    if (!entry.name.empty() && entry.name != name)
      return refuse(fmt::format("the id is also {}'s", entry.name), record);
    entry.name = name;
    entry.parent = record["supercategory"].text();
  }

  void read_image(JsonValue record) {
    std::string_view name = record["file_name"].text();
    if (name.empty()) name = record["coco_url"].text();
    const std::string key = record["id"].key();
    if (trim(name).empty() || key.empty()) return refuse("no id or no file_name", record);
    listed_.push_back({index_, image_ids_.number_of(key)});
    sheets_.push_back({.image = {.path = trim(name)},
                       .label_file = file_,
                       .declared = declared_size(record["width"].number(), record["height"].number())});
  }

  void read_annotation(JsonValue record) {
    const std::string image = record["image_id"].key();
    const std::string category = record["category_id"].key();
    if (image.empty() || category.empty()) return refuse("no image_id or no category_id", record);
    const JsonValue crowd = record["iscrowd"];
    const std::string word = crowd.is_text() ? fold(trim(crowd.text())) : "";
    Label label{.class_entry = class_entry(category),
                .position = index_,
                .area = static_cast<float>(record["area"].number().value_or(0)),
                .crowd = crowd.number().value_or(0) > 0 || word == "true",
                .mask = read_mask(record["segmentation"])};
    if (crowd && !crowd.number() && !word.empty() && word != "true" && word != "false")
      return refuse("iscrowd is not 0 or 1", crowd);
    const JsonValue box = record["bbox"];
    if (const std::vector<float> numbers = box.coordinates(); numbers.size() == 4) {
      label.numbers = {numbers[0], numbers[1], numbers[2], numbers[3]};
    } else if (box && !(box.is_list() && numbers.empty())) {
      return refuse("bbox is not four numbers", box);
    }
    store_.add(image_ids_.number_of(image), std::move(label));
  }

  Mask read_mask(JsonValue segmentation) {
    if (segmentation["counts"] || segmentation["size"]) return read_rle(segmentation);
    if (!segmentation.is_list() && !segmentation.is_object() &&
        (!segmentation.is_text() || !segmentation.text().empty()) && segmentation) {
      refuse("segmentation is neither polygons nor RLE", segmentation);
    }
    std::vector<JsonValue> parts = segmentation.items();
    if (parts.size() == 1 && parts[0].is_object()) return read_rle(parts[0]);
    Polygons polygons;
    int64_t numbers = 0;
    if (!parts.empty() && parts[0].number()) parts = {segmentation};  // one polygon, without the outer list
    polygons.reserve(parts.size());
    for (const JsonValue part : parts) {
      if (Polygon polygon = part.coordinates(); !polygon.empty()) {
        numbers += std::ssize(polygon);
        polygons.push_back(std::move(polygon));
      }
    }
    limits::require_within(numbers / 2, limits::vertices, "vertices in one object", file_);
    return polygons.empty() ? Mask{} : Mask{std::move(polygons)};
  }

  Mask read_rle(JsonValue value) {
    const std::vector<JsonValue> sides = value["size"].items();
    auto runs = read_runs(value["counts"]);
    Rle rle{.size = sides.size() == 2 ? declared_size(sides[1].number(), sides[0].number()) : Size{}};
    if (runs) rle.runs = std::move(*runs);
    if (rle_is_whole(rle)) return rle;
    findings_.add(problems::bad_rle, place(excerpt_of(value.json())));
    return {};
  }

  void join() {
    std::vector<std::vector<Label>> by_image = store_.take(image_ids_.ids.size());
    std::vector<const Sheet*> owners(by_image.size());
    list_ = "images";
    for (size_t i = 0; i < sheets_.size(); ++i) {
      const int number = listed_[i].number;
      const Sheet* owner = owners[number];
      if (owner == nullptr) {
        owners[number] = &sheets_[i];
        sheets_[i].labels = std::exchange(by_image[number], {});
      } else if (owner->image.path != sheets_[i].image.path) {  // one image listed twice is harmless
        index_ = listed_[i].index;
        findings_.add(owner->labels.empty() ? problems::renumbered_images : problems::shared_image_id,
                      place(fmt::format("{} and {} both have id {}", owner->image.path.string(),
                                        sheets_[i].image.path.string(), image_ids_.ids[number])));
      }
    }
    labels_.sheets.insert(labels_.sheets.end(), std::move_iterator(sheets_.begin()), std::move_iterator(sheets_.end()));

    list_ = "annotations";
    for (size_t number = 0; number < by_image.size(); ++number) {
      if (by_image[number].empty()) continue;
      index_ = by_image[number][0].position;
      findings_.add(problems::unknown_image_id, place("image_id " + excerpt_of(image_ids_.ids[number])),
                    std::ssize(by_image[number]));
    }
  }

  const fs::path& file_;
  Labels& labels_;
  Findings& findings_;
  std::string_view list_;
  int index_ = 0;
  std::unordered_map<std::string, int> entries_;
  IdNumbers image_ids_;
  LabelStore store_;
  std::deque<Sheet> sheets_;
  std::vector<Listed> listed_;  ///< one for each sheet
};

}  // namespace

bool read_coco_file(const fs::path& file, Labels& labels, Findings& findings) {
  return CocoReader(file, labels, findings).read();
}

}  // namespace lanner
