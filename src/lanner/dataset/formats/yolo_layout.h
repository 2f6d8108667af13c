#pragma once

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/yolo_settings.h"

namespace lanner {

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
