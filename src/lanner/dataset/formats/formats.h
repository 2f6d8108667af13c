#pragma once

#include <span>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/decode.h"

namespace lanner {

/// What a reader is given. Paths are absolute.
struct Source {
  fs::path root;        ///< the dataset's folder
  fs::path file;        ///< the one file that the user named, if any
  fs::path image_root;  ///< where to look for images that are not where the labels say
  const LoadOptions& options;
  const Observer& observer;
  Folders& folders;

  /// The named file, or every file below the root, with this suffix.
  std::vector<fs::path> files_ending(std::string_view suffix) const;
};

/// A reader that finds nothing of its format returns no records and records no error.
struct Format {
  std::string_view name;
  Labels (*read)(const Source&, Findings&);
};

/// Where two formats are equally complete, the earlier is taken.
std::span<const Format> formats();

Labels read_coco(const Source& source, Findings& findings);
Labels read_labelme(const Source& source, Findings& findings);
Labels read_voc(const Source& source, Findings& findings);
Labels read_yolo(const Source& source, Findings& findings);
Labels read_masks(const Source& source, Findings& findings);

/// Reads the most complete format that the source holds. Throws `no-dataset` where it holds none.
Labels read_labels(const Source& source, Findings& findings);

enum class JsonKind : uint8_t { coco, labelme, list, unknown };

/// What a JSON file seems to hold, from the member names near its two ends.
JsonKind guess_json_kind(const fs::path& file);

/// The objects of a PNG that gives each its own value, palette index or colour. VOC's "void" border is no object.
/// Records `smoothed-mask`, and throws Error for a file that cannot be read.
InstanceMap read_instance_map(const fs::path& file, Findings& findings);

/// A PNG held in `file`, as an 8-bit picture that is non-zero inside the mask. Throws Error.
cv::Mat read_bitmap(const fs::path& file, std::string_view png);

/// Adds one COCO file's classes and records to `labels`. Each record's image path is `file_name` as written.
/// False, with nothing added, where the file has none of COCO's lists. Throws Error for a file that is not JSON.
bool read_coco_file(const fs::path& file, Labels& labels, Findings& findings);

// Shared by the formats that have one label file for each image.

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
