#pragma once

#include "lanner/dataset/formats/reader.h"

// Gives each record its picture and its split.
namespace lanner {

/// Reports a match that is in doubt, or a guess.
void report_match(Reader& reader, const ImageRecord& record, const ImageMatch& match, std::string_view written);

/// Gives a record the one picture that was found for the name `written`, and reports a doubt or a guess. A namesake in
/// another split is none.
void take_image(Reader& reader, ImageRecord& record, const ImageMatch& match, std::string_view written);

// For formats with one label file for each image.

/// Gives a record its image: the one with the label file's own stem, else the one `written` inside the file.
void pair_with_image(Reader& reader, ImageRecord& record, std::string_view written);

/// Makes a record of each file with `read`, which is given its split and must give it an image. Then does both of the
/// following.
void read_sidecars(Reader& reader, const std::vector<fs::path>& files, const std::function<void(ImageRecord&)>& read);

/// Refuses an image that two label files claim.
void refuse_shared_images(Reader& reader);

/// Adds a record for each image that no label file claims, in folders that hold labelled images or are a split's.
void add_unlabelled_images(Reader& reader);

// For formats whose files list many images.

/// `read` adds a file's records, each with its image's path as written, and with a split if the file states one.
/// Otherwise the split is the one in the file's name or folder, or else in the images' folders.
void read_listings(Reader& reader, const std::vector<fs::path>& files,
                   const std::function<void(const fs::path&)>& read);

/// A test split with no object in it is one whose labels are withheld.
void leave_empty_test_unlabelled(Reader& reader);

/// The split in such a file's name or folder.
std::string_view split_of_listing(Source& source, const fs::path& file);

}  // namespace lanner
