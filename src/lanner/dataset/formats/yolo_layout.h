#pragma once

#include <map>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/dataset/formats/formats.h"

namespace lanner {

/// What a data.yaml or a darknet .data file says. Paths are as written.
struct YoloSettings {
  struct Entry {
    std::string_view split;
    std::string path;
    int line = 0;
  };

  fs::path file;
  std::string base;
  std::vector<Entry> entries;
  std::map<int64_t, std::string> names;
  std::string names_file;
  std::optional<int64_t> class_count;
  bool keypoints = false;
};

/// Throws `bad-yaml` or `over-limit`. No key is ever run.
YoloSettings parse_data_yaml(const std::string& text, const fs::path& file);
YoloSettings parse_darknet_data(std::string_view text, const fs::path& file);

/// The data.yaml or darknet .data file nearest the root; one with an empty `file` where there is none.
YoloSettings find_yolo_settings(const Source& source);

/// What a path in the settings or in a list names. A path written for another place, such as Roboflow's
/// ../train/images or /content/data/train, is tried without its leading folders.
std::optional<fs::path> resolve_yolo_path(std::string_view written, const std::vector<fs::path>& bases,
                                          Folders& folders);

/// Where an image's labels may be, likeliest first.
std::vector<fs::path> label_paths_for(const fs::path& image);

/// One record for each image of the dataset, with its split and its label file, if it has one.
std::vector<ImageRecord> list_yolo_images(const YoloSettings& settings, const Source& source, Findings& findings);

}  // namespace lanner
