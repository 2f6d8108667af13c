#include <fmt/format.h>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// The JSON file lists each image's segments, and a PNG in the folder of the same name has their ids as colours.
class PanopticFile {
 public:
  PanopticFile(Reader& reader, const fs::path& file) : reader_(reader), file_(file), records_(reader.labels.records) {}

  void read() {
    stream_json(file_, [&](std::string_view member, int64_t index, JsonValue value) {
      if (member == "images") read_image(index, value);
      if (member == "categories")
        categories_.push_back({{value["name"].key(), value["id"].key(), {}, file_}, value["isthing"].number() > 0.0});
      if (!is_one_of(member, {"images", "categories", "annotations"}))
        reader_.note_member(reader_.record_in(file_), member, value);
    });
    // CVAT calls nothing a thing.
    const bool has_things = std::ranges::any_of(categories_, &Category::is_thing);
    for (const auto& [entry, is_thing] : categories_) {
      if (has_things && !is_thing) {
        reader_.note_field(reader_.record_in(file_), -1, "stuff", "classes without instances, such as " + entry.name);
        entries_[entry.key] = std::nullopt;
      } else {
        add_class(entry);
      }
    }
    stream_json(file_, [&](std::string_view member, int64_t index, JsonValue value) {
      if (member == "annotations") reader_.findings.attempt([&] { read_annotation(index, value); });
    });
  }

 private:
  struct Category {
    ClassEntry entry;
    bool is_thing;
  };

  void refuse(std::string_view list, int64_t index, const std::string& reason) {
    reader_.refuse(file_, fmt::format("{}[{}]", list, index), reason);
  }

  void add_class(const ClassEntry& entry) {
    entries_[entry.key] = static_cast<int>(reader_.labels.classes.size());
    reader_.labels.classes.push_back(entry);
  }

  void read_image(int64_t index, JsonValue image) {
    ImageRecord record = reader_.record_in(file_);
    record.image.path = trim(image["file_name"].text());
    if (record.image.path.empty() || !image["id"] ||
        !record_of_id_.try_emplace(image["id"].key(), records_.size()).second)
      return refuse("images", index, "no file_name, or no id of its own");
    record.declared = declared_size(image["width"].number(), image["height"].number());
    reader_.note_fields(record, image, {"file_name", "width", "height"});
    records_.push_back(std::move(record));
  }

  std::optional<fs::path> find_picture(std::string_view name) const {
    for (const fs::path& folder :
         {fs::path(file_).replace_extension(), file_.parent_path(), reader_.source.image_root / file_.stem()}) {
      if (auto picture = reader_.source.folders.resolve(folder, name); picture && has_suffix(*picture, ".png"))
        return picture;
    }
    return std::nullopt;
  }

  void read_annotation(int64_t index, JsonValue annotation) {
    const auto known = record_of_id_.find(annotation["image_id"].key());
    if (known == record_of_id_.end())
      return refuse("annotations", index, "no image has the id " + annotation["image_id"].key());
    ImageRecord& record = records_[known->second];
    const auto picture = find_picture(annotation["file_name"].text());
    if (!picture)
      return refuse("annotations", index,
                    fmt::format("{} is not in {}/", annotation["file_name"].text(), file_.stem().string()));
    reader_.used_files.insert(*picture);
    reader_.note_fields(record, annotation, {"image_id", "file_name", "segments_info"});
    InstanceMap map = split_instances(read_mask_values(*picture).values, true);
    for (int position = -1; const JsonValue segment : annotation["segments_info"].items()) {
      ++position;
      const std::string key = segment["category_id"].key();
      if (!entries_.contains(key)) add_class({.key = key, .table = file_});
      auto mask = map.instances.extract(static_cast<uint64_t>(parse_integer(segment["id"].key()).value_or(0)));
      const std::optional<int> entry = entries_[key];
      if (!entry) continue;
      Label label{*entry, position};
      // With no pixels it has no area, and is dropped as such.
      if (mask) label.mask = std::move(mask.mapped());
      reader_.take_fields(record, label, segment, {"category_id", "bbox", "area"});
      record.labels.push_back(std::move(label));
    }
    for (const auto& [id, rle] : map.instances)
      reader_.findings.add(problems::unmatched_instance, {.file = *picture, .record = fmt::format("value {}", id)});
  }

  Reader& reader_;
  const fs::path& file_;
  std::vector<ImageRecord>& records_;
  std::vector<Category> categories_;
  std::unordered_map<std::string, size_t> record_of_id_;
  std::unordered_map<std::string, std::optional<int>> entries_;  ///< by id; nothing for stuff
};

}  // namespace

void read_panoptic(Reader& reader) {
  read_listings(reader, reader.source.files_of("panoptic"),
                [&](const fs::path& file) { PanopticFile(reader, file).read(); });
}

}  // namespace lanner
