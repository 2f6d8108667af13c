#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <cmath>
#include <ranges>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// The classes of countable things, from id 24 on. The others are road, sky and such stuff.
constexpr std::array<std::string_view, 10> things{"person",  "rider",   "car",   "truck",      "bus",
                                                  "caravan", "trailer", "train", "motorcycle", "bicycle"};

std::string cityscapes_thing(uint64_t id) {
  return id >= 24 && id < 24 + things.size() ? std::string(things.at(id - 24)) : "";
}

/// Later polygons hide earlier ones, and a name such as "cargroup" is a crowd.
void read_polygons(Reader& reader, ImageRecord& record) {
  std::vector<std::pair<Label, bool>> drawn;  // and whether each is a thing
  std::array<std::optional<double>, 2> sides;
  stream_json(record.label_file, [&](std::string_view member, int64_t index, JsonValue value) {
    if (member == "imgWidth" || member == "imgHeight") sides.at(member == "imgWidth" ? 0 : 1) = value.number();
    if (member != "objects" || value["deleted"].number() > 0.0) return;
    std::string name = fold(trim(value["label"].key()));
    Label label{.position = static_cast<int>(index),
                .crowd = name.ends_with("group"),
                .mask = outline_in(record.label_file, value["polygon"].coordinates())};
    if (label.crowd) name.resize(name.size() - std::string_view("group").size());
    const bool is_thing = std::ranges::count(things, name) > 0;
    if (is_thing) label.class_entry = reader.labels.class_named(name);
    if (!is_thing) reader.note_field(record, -1, "stuff", "classes without instances, such as " + name);
    reader.take_fields(record, label, value, {"label", "polygon", "deleted", "date", "user"});
    if (name != "license plate") drawn.emplace_back(std::move(label), is_thing);
  });
  const Size size = declared_size(sides[0], sides[1]);
  record.declared = size;
  limits::require_within(pixel_count(size), limits::mask_pixels, "pixels in a mask", record.label_file);
  Rle in_front = rle_from_spans({}, size);
  for (auto& [label, is_thing] : drawn | std::views::reverse) {
    const Polygons& outline = std::get<Polygons>(label.mask);
    const Rle own = rasterise(std::isnan(corners_around(outline[0])[0]) ? Polygons() : outline, size);
    const int64_t hidden = rle_intersection(own, in_front);
    if (is_thing && hidden > 0)
      label.mask = rle_from_bitmap(bitmap_from_rle(own, size) > bitmap_from_rle(in_front, size), {}, size);
    if (is_thing && (hidden == 0 || hidden < rle_area(own)))
      record.labels.insert(record.labels.begin(), std::move(label));
    in_front = rle_union(in_front, own);
  }
}

/// A value is 1000 times the class plus the object's number, or the class alone for a group that was not divided.
/// KITTI's pictures have the same classes, and 256 times the class in every value.
void read_instance_ids(Reader& reader, ImageRecord& record, const ClassColours& own_names, bool is_kitti) {
  const MaskValues picture = read_mask_values(record.label_file);
  InstanceMap map = split_instances(picture.values, true);
  if (map.smoothed) reader.report(record, -1, count_of(map.values, "different value"), problems::smoothed_mask);
  record.declared = map.size;
  const bool has_instances = !map.instances.empty() && map.instances.rbegin()->first >= 1000;
  for (auto& [value, rle] : map.instances) {
    const uint64_t id = is_kitti ? value / 256 : value >= 1000 ? value / 1000 : value;
    const bool is_group = is_kitti ? value % 256 == 0 : value < 1000;
    if (!own_names.empty()) {
      const auto entry = own_names.entry_for(reader, picture, static_cast<int>(id));
      if (entry && (has_instances || is_kitti))
        add_mask_label(record.labels, *entry, std::move(rle), is_group && !is_kitti);
      if (!entry || has_instances || is_kitti) continue;
      for (Rle& region : regions_of(map.instances.at(value))) add_mask_label(record.labels, *entry, std::move(region));
    } else if (const std::string name = cityscapes_thing(id); !name.empty()) {
      add_mask_label(record.labels, reader.labels.class_named(name), std::move(rle), is_group);
    } else {
      reader.note_field(record, -1, "stuff", fmt::format("classes without instances, such as {}", id));
    }
  }
  if (!own_names.empty() && !has_instances && !is_kitti && !record.labels.empty())
    reader.report(record, -1, "", problems::regions_as_objects);
}

}  // namespace

void read_cityscapes(Reader& reader) {
  Source& source = reader.source;
  std::vector<fs::path> files = source.files_ending("_instanceids.png");
  if (files.empty()) files = source.files_of("cityscapes");
  const auto is_coarse = [](const fs::path& file) { return contains(file.filename().native(), "_gtCoarse_"); };
  if (!std::ranges::all_of(files, is_coarse)) std::erase_if(files, is_coarse);
  for (const fs::path& file : source.files_ending(".png")) {
    if (file.parent_path().filename() == "instance" && source.folders.resolve(file.parent_path(), "../image_2"))
      files.push_back(file);
  }
  if (files.empty()) return;

  const auto is_kittis = [](const fs::path& file) {
    return has_suffix(file, ".png") && !has_suffix(file, "_instanceids.png");
  };
  const ClassColours own_names(reader, is_kittis(files[0]));
  std::vector<ImageRecord>& records = reader.labels.records;
  for (const fs::path& file : files) {
    ImageRecord& record = records.emplace_back(reader.record_in(file));
    record.split = split_of_file(file, source.root);
    const bool is_json = has_suffix(file, ".json");
    const bool is_kitti = is_kittis(file);
    const std::string start = is_kitti ? "" : file.native().substr(0, file.native().rfind('_'));
    const std::string stem = fs::path(start).filename();
    const std::string photo =
        is_kitti ? "image_2/" + file.stem().native() : stem.substr(0, stem.rfind("_gt")) + "_leftImg8bit";
    take_image(reader, record, source.finder().find(photo, file, record.split), photo);
    // These say the same in other ways.
    for (const char* other : {"_color.png", "_labelIds.png", "_polygons.json"}) reader.used_files.insert(start + other);
    reader.findings.attempt(
        [&] { is_json ? read_polygons(reader, record) : read_instance_ids(reader, record, own_names, is_kitti); });
    reader.report_progress(records.size(), files.size());
  }
  refuse_shared_images(reader);
  leave_empty_test_unlabelled(reader);
}

}  // namespace lanner
