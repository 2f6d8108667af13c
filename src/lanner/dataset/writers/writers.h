#pragma once

#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// Writes a dataset, images included, as "coco", "yolo", "voc" or "labelme", and warns of what that format cannot hold.
/// `folder` must be new or empty. It is left as it was if writing fails.
void write_dataset(const Dataset& dataset, std::string_view format, const fs::path& folder, const Observer& observer);

/// Throws what write_dataset would about its format and folder, before any time is spent on reading.
void require_writable(std::string_view format, const fs::path& folder);

/// Throws `output-in-dataset` where `folder` is, or is inside, the dataset's folder.
void require_outside(const fs::path& folder, const fs::path& dataset);

/// One COCO file. `names` holds each image's `file_name`. Images and annotations are numbered from 1.
void write_coco_file(const fs::path& file, const std::vector<Class>& classes, std::span<const LabelledImage> images,
                     std::span<const std::string> names);

}  // namespace lanner
