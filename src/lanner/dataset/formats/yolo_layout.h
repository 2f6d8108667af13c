#pragma once

#include <map>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/dataset/formats/reader.h"
#include "lanner/dataset/skeletons.h"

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
  std::vector<double> point_shape;                      ///< `kpt_shape`, unchecked
  SkeletonLists shared_lists;                           ///< of every class
  std::map<std::string, SkeletonLists> lists_by_class;  ///< by id or name
  bool corners = false;   ///< rows of four corners are oriented boxes, whatever they look like
  bool outlines = false;  ///< long rows are outlines, whatever they look like
  std::vector<std::pair<Place, Problem>> remarks;
};

/// Throws `bad-yaml` or `over-limit`. No key is ever run.
YoloSettings read_yolo_settings(const fs::path& file);

/// Whether a file seems to be a data.yaml or a darknet .data file.
bool is_yolo_settings(const fs::path& file);

/// The data.yaml or darknet .data file nearest the root; one with an empty `file` where there is none.
YoloSettings find_yolo_settings(Source& source);

/// What a path in the settings or in a list names. A path written for another place, such as Roboflow's
/// ../train/images or /content/data/train, is tried without its leading folders.
std::optional<fs::path> resolve_yolo_path(std::string_view written, const std::vector<fs::path>& bases,
                                          Folders& folders);

/// Where an image's labels may be, likeliest first.
std::vector<fs::path> label_paths_for(const fs::path& image);

/// Adds a record for each image of the dataset, with its split, and its label file if that is in a usual place.
/// Where nothing lists the images, it adds every picture.
void list_yolo_images(Reader& reader, const YoloSettings& settings);

/// Of every picture, keeps those in a folder that has labels, or is named for images or a split.
void keep_labelled_folders(Reader& reader);

}  // namespace lanner
