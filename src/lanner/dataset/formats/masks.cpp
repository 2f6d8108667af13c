

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

struct MaskFile {
  fs::path path;
  std::string name = "object";  ///< of its objects' class
  bool is_numbered = false;     ///< it is one of several for its photo, each of one object
};

struct Pairing {
  ImageMatch match;
  MaskFile file;
};

/// The innermost folder of masks around a picture, or an empty path.
fs::path mask_folder_of(const fs::path& picture, const fs::path& root) {
  for (fs::path inside = picture; inside.parent_path() != root && inside.has_relative_path();
       inside = inside.parent_path()) {
    const PictureRole role = role_of(inside, root);
    if (role == PictureRole::drawing || is_images_name(inside.parent_path().filename().native())) break;
    if (role == PictureRole::mask) return inside.parent_path();
  }
  return {};
}

class MaskPairer {
 public:
  explicit MaskPairer(Source& source) : source_(source) {}

  /// Nothing for a picture that is no mask.
  std::optional<Pairing> pair(const fs::path& file) {
    const std::string stem = file.stem();
    const fs::path folder = mask_folder_of(file, source_.root);
    Pairing pairing{.file = {file}};
    const auto finds = [&](const std::string& name) {
      pairing.match = source_.finder().find(name, file, split_of_file(file, source_.root), [&](const fs::path& photo) {
        return !mask_folder_of(photo, source_.root).empty();
      });
      return !pairing.match.files.empty();
    };
    if (folder.empty())
      return without_mask_word(stem) != stem && finds(without_mask_word(stem)) ? std::optional(pairing) : std::nullopt;

    const std::string own_folder = file.parent_path() != folder ? file.parent_path().filename().native() : "";
    // masks/a/1.png is an object of a.jpg, whether or not there is a 1.jpg.
    pairing.file.is_numbered = !own_folder.empty() && finds(own_folder);
    if (pairing.file.is_numbered) return pairing;
    if (finds(stem) || finds(without_mask_word(stem))) {
      // masks/cat/a.png names a class, and masks/video7/a.png for images/video7/a.jpg does not.
      if (!own_folder.empty() && !contains(pairing.match.files[0].native(), '/' + own_folder + '/'))
        pairing.file.name = own_folder;
      return pairing;
    }
    pairing.file.is_numbered = true;
    if (const fs::path only = only_photo_beside(folder); !only.empty()) return Pairing{{{only}}, pairing.file};
    // a_0.png, a_mask_0.png or a_cat_0.png
    if (const size_t last = stem.find_last_of("_-");
        last != std::string::npos && parse_integer(stem.substr(last + 1))) {
      const std::string rest = stem.substr(0, last);
      if (finds(rest) || finds(without_mask_word(rest))) return pairing;
      const size_t before = rest.find_last_of("_-");
      if (before != std::string::npos && !parse_integer(rest.substr(before + 1)) && finds(rest.substr(0, before)))
        pairing.file.name = rest.substr(before + 1);
    }
    return !pairing.match.files.empty() || own_folder.empty() ? std::optional(pairing) : std::nullopt;
  }

 private:
  /// The photo of a folder that has one for itself, as in cell7/images/cell7.png beside cell7/masks/.
  const fs::path& only_photo_beside(const fs::path& masks) {
    const auto [entry, is_new] = only_photos_.try_emplace(masks);
    if (!is_new) return entry->second;
    std::vector<fs::path> photos;
    for (const fs::path& file : source_.folders.files_under(masks.parent_path())) {
      if (is_image_name(file) && mask_folder_of(file, source_.root).empty()) photos.push_back(file);
    }
    const bool is_own = photos.size() == 1 && split_in_name(masks.parent_path().filename().native()).empty() &&
                        (masks.parent_path() != source_.root || photos[0].stem() == source_.root.filename());
    if (is_own) entry->second = photos[0];
    return entry->second;
  }

  Source& source_;
  std::map<fs::path, fs::path> only_photos_;
};

/// Specks beside an object are no sign of a second one.
bool has_separate_regions(const Rle& rle) {
  const auto is_large = [least = rle_area(rle) / 10](const Rle& region) { return rle_area(region) > least; };
  const std::vector<Rle> regions = regions_of(rle);
  return regions.size() > 1 && std::ranges::count_if(regions, is_large) != 1;
}

void read_plain_masks(Reader& reader, ImageRecord& record, const std::vector<MaskFile>& files,
                      const MaskConventions& conventions) {
  for (const MaskFile& file : files) {
    const auto is_its_twin = [&](const MaskFile& other) {
      return &other < &file && other.name == file.name && !(other.is_numbered && file.is_numbered);
    };
    if (const auto twin = std::ranges::find_if(files, is_its_twin); twin != files.end()) {
      reader.findings.add(problems::ambiguous_image, {.file = file.path,
                                                      .excerpt = record.image.path.filename().string() +
                                                                 " is also claimed by " + twin->path.string()});
    }
    InstanceMap map = read_instance_map(reader, file.path, conventions);
    if (!record.declared) record.declared = map.size;
    if (!file.is_numbered &&
        std::ranges::any_of(map.instances, [](const auto& entry) { return has_separate_regions(entry.second); }))
      reader.findings.add(problems::merged_instances, {.file = file.path});
    for (auto& [value, rle] : map.instances)
      add_mask_label(record.labels, reader.labels.class_named(file.name), std::move(rle));
  }
}

fs::path layer_among(const std::vector<MaskFile>& files, std::string_view layer) {
  const auto found = std::ranges::find_if(files, [&](const MaskFile& file) { return layer_of(file.path) == layer; });
  return found != files.end() ? found->path : fs::path();
}

}  // namespace

void read_masks(Reader& reader) {
  Source& source = reader.source;
  if (!source.file.empty()) return;
  std::vector<ImageRecord>& records = reader.labels.records;
  std::vector<std::vector<MaskFile>> files_of_record;
  std::map<fs::path, size_t> record_of_photo;
  std::vector<fs::path> plain_files;
  MaskPairer pairer(source);
  for (const fs::path& file : source.files()) {
    const auto pairing = is_image_name(file) ? pairer.pair(file) : std::nullopt;
    if (!pairing) continue;
    ImageRecord record = reader.record_in(file);
    record.split = split_of_file(file, source.root);
    take_image(reader, record, pairing->match, without_mask_word(file.stem()));
    const size_t index =
        record.found ? record_of_photo.try_emplace(record.image.path, records.size()).first->second : records.size();
    if (index == records.size()) records.push_back(std::move(record));
    files_of_record.resize(records.size());
    files_of_record[index].push_back(pairing->file);
    if (layer_of(file) != "class") plain_files.push_back(file);
  }
  if (record_of_photo.empty()) {
    records.clear();
    reader.findings = {};
    return;
  }

  const MaskConventions conventions = MaskConventions::of(plain_files);
  std::optional<ClassColours> colours;
  for (size_t i = 0; i < records.size(); ++i) {
    reader.findings.attempt([&] {
      std::vector<MaskFile>& files = files_of_record[i];
      const fs::path classes = layer_among(files, "class");
      if (classes.empty()) return read_plain_masks(reader, records[i], files, conventions);
      if (!colours) colours.emplace(reader);
      std::erase_if(files, [](const MaskFile& file) { return layer_of(file.path) == "class"; });
      const fs::path objects = files.size() == 1 ? files[0].path : layer_among(files, "object");
      records[i].labels = read_layers(reader, objects, classes, *colours);
      records[i].declared = inspect_image(classes).size;
    });
    reader.report_progress(i + 1, records.size());
  }
  add_unlabelled_images(reader);
}

}  // namespace lanner
