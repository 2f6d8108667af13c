#include <fmt/format.h>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// The name of a class of countable things; empty for road, sky and other stuff.
std::string cityscapes_thing(uint64_t id) {
  constexpr uint64_t first = 24;
  constexpr std::array names{"person",  "rider",   "car",   "truck",      "bus",
                             "caravan", "trailer", "train", "motorcycle", "bicycle"};
  return id >= first && id < first + names.size() ? names.at(id - first) : "";
}

/// A value is 1000 times the class plus the object's number, or the class alone for a group that was not divided.
/// KITTI's pictures have the same classes, and 256 times the class in every value.
void read_instance_ids(Reader& reader, ImageRecord& record, const ClassColours& own_names, bool is_kitti) {
  const MaskValues picture = read_mask_values(record.label_file);
  InstanceMap map = split_instances(picture.values, true);
  if (map.smoothed) reader.report(record, -1, count_of(map.values, "different value"), problems::smoothed_mask);
  record.declared = map.size;
  const bool has_instances = !map.instances.empty() && map.instances.rbegin()->first >= 1000;
  const auto add = [&](int entry, Rle rle, bool crowd) {
    record.labels.push_back({.class_entry = entry,
                             .position = static_cast<int>(record.labels.size()),
                             .crowd = crowd,
                             .mask = std::move(rle)});
  };
  for (auto& [value, rle] : map.instances) {
    const uint64_t id = is_kitti ? value / 256 : value >= 1000 ? value / 1000 : value;
    const bool is_group = is_kitti ? value % 256 == 0 : value < 1000;
    if (!own_names.empty()) {
      const auto entry = own_names.entry_for(reader, picture, static_cast<int>(id));
      if (entry && (has_instances || is_kitti)) add(*entry, std::move(rle), is_group && !is_kitti);
      if (!entry || has_instances || is_kitti) continue;
      for (Rle& region : regions_of(map.instances.at(value))) add(*entry, std::move(region), false);
    } else if (const std::string name = cityscapes_thing(id); !name.empty()) {
      add(reader.labels.class_named(name), std::move(rle), is_group);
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
  constexpr std::string_view ending = "_instanceids.png";
  std::vector<fs::path> files = source.files_ending(ending);
  const auto is_coarse = [](const fs::path& file) { return has_suffix(file, "_gtcoarse_instanceids.png"); };
  if (!std::ranges::all_of(files, is_coarse)) std::erase_if(files, is_coarse);
  for (const fs::path& file : source.files_ending(".png")) {
    if (file.parent_path().filename() == "instance" && source.folders.resolve(file.parent_path(), "../image_2"))
      files.push_back(file);
  }
  if (files.empty()) return;

  const ClassColours own_names(reader);
  std::vector<ImageRecord>& records = reader.labels.records;
  for (const fs::path& file : files) {
    ImageRecord& record = records.emplace_back(reader.record_in(file));
    record.split = split_of_file(file, source.root);
    const bool is_kitti = !has_suffix(file, ending);
    const std::string start = is_kitti ? "" : file.native().substr(0, file.native().size() - ending.size());
    const std::string stem = fs::path(start).filename();
    const std::string photo =
        is_kitti ? "image_2/" + file.stem().native() : stem.substr(0, stem.rfind("_gt")) + "_leftImg8bit";
    take_image(reader, record, source.finder().find(photo, file, record.split), photo);
    // These say the same in other ways.
    for (const char* other : {"_color.png", "_labelIds.png", "_polygons.json"}) reader.used_files.insert(start + other);
    reader.findings.attempt([&] { read_instance_ids(reader, record, own_names, is_kitti); });
    reader.report_progress(records.size(), files.size());
  }
  refuse_shared_images(reader);
  leave_empty_test_unlabelled(reader);
}

}  // namespace lanner
