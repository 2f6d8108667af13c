#pragma once

#include "lanner/dataset/formats/formats.h"

// Shared by the formats that have one label file for each image.
namespace lanner {

/// Gives a record the one image that was found for it. A namesake in another split is none, and leaves only `name`.
void take_image(ImageRecord& record, const std::vector<fs::path>& images, std::string_view name, const fs::path& root,
                Findings& findings);

/// Gives a record its image: the one with the label file's own stem, else the one `written` inside the file.
void pair_with_image(ImageRecord& record, std::string_view written, ImageFinder& finder, const fs::path& root,
                     Findings& findings);

/// Refuses an image that two label files claim.
void refuse_shared_images(const Labels& labels, Findings& findings);

/// Adds a record for each image that no label file claims, in folders that hold labelled images or are a split's.
void add_unlabelled_images(Labels& labels, const ImageFinder& finder, const fs::path& root);

/// Names some files in a message.
std::string list_of_files(const std::vector<fs::path>& files, const fs::path& root);

/// Reports a reader's progress through its files.
void report_reading(const Source& source, size_t done, size_t total);

}  // namespace lanner
