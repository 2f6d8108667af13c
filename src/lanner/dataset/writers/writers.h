#pragma once

#include <map>
#include <set>
#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"

namespace lanner {

/// The names of the formats that can be written.
std::vector<std::string> written_formats();

/// Writes a dataset, images included, in one of those, and warns of what that format cannot hold.
/// `folder` must be new or empty. It is left as it was if writing fails. YOLO holds one kind of shape: that of `task`,
/// or else of the labels' own.
void write_dataset(const Dataset& dataset, std::string_view format, const fs::path& folder, const Observer& observer,
                   std::optional<Task> task = {});

/// Throws what write_dataset would about its format and folder, before any time is spent on reading.
void require_writable(std::string_view format, const fs::path& folder);

/// Throws `output-in-dataset` where `folder` is, or is inside, the dataset's folder.
void require_outside(const fs::path& folder, const fs::path& dataset);

/// One COCO file. `names` holds each image's `file_name`. Images and annotations are numbered from 1.
void write_coco_file(const fs::path& file, const std::vector<Class>& classes, std::span<const LabelledImage> images,
                     std::span<const std::string> names);

/// COCO's: 0 if it is absent, 1 if hidden, 2 if visible.
inline int visibility_of(const Keypoint& point) { return point.score == 1 ? 1 : point.is_there() ? 2 : 0; }

inline bool has_points(const Instance& object) {
  return object.pose && std::ranges::any_of(object.pose->points, &Keypoint::is_there);
}

/// A stem that is safe in a list of names, in XML and on any file system.
std::string plain_stem(const fs::path& file);
/// That of the file's `number`th copy, from 1, with room for the suffix.
std::string numbered_stem(const std::string& plain, int number, std::string_view suffix);

struct ImageCopy {
  std::string bytes;
  std::string suffix;
  bool is_turned = false;
};

/// An image's file. One with an EXIF orientation is encoded as its labels see it, so that every reader agrees.
ImageCopy upright_copy(const ImageFile& image, PixelRange range);

/// What the writers share: the folder being filled, and the record of what was lost.
class Output {
 public:
  Output(const Dataset& source, fs::path target, const Observer& observer);

  /// Puts an image into a subfolder under a stem that no other image there has, and returns where. Only the last name
  /// of its path is used.
  fs::path copy_image(const LabelledImage& image, const fs::path& subfolder, std::string_view label_suffix = ".txt");

  /// Writes a small file below the folder.
  void write(const fs::path& file, std::string_view bytes) const;

  /// An object's mask as outlines inside the image; none for an object with only a box.
  Polygons outlines_of(const Instance& object, const ImageFile& image);
  /// The same as one outline, which goes round each part and returns to its start, so that the links enclose nothing.
  Polygon one_outline_of(const Instance& object, const ImageFile& image);
  /// For a format that cannot state the area by which an object's points are scored.
  void note_lost_area(const Instance& object, const ImageFile& image);
  /// For a format that cannot mark crowd regions.
  void note_lost_crowds(const LabelledImage& image);
  /// For a format that knows a class only by its objects: the first gives an object's class name, and the second warns,
  /// at the end, of the classes that had none.
  const std::string& note_class(const Instance& object);
  void note_lost_classes();
  /// For a format that lists the classes, but not their numbers.
  void note_lost_class_ids();

  const Dataset& dataset;
  const fs::path folder;
  std::optional<Task> task;  ///< that was asked for
  Findings findings;
  Drafts drafts;  ///< of the images that were copied

 private:
  const Observer& observer_;
  std::set<std::string> taken_stems_;
  std::map<std::string, int> copies_;  ///< the last number that was tried for each stem
  std::set<int> written_classes_;
  int64_t copied_ = 0;
  int64_t total_ = 0;
};

void write_coco(Output& output);
void write_yolo(Output& output);
void write_voc(Output& output);
void write_labelme(Output& output);
/// The label file of one image, which lies beside it as `image_name`.
std::string labelme_text(const LabelledImage& image, const std::string& image_name, Output& output);
void write_cvat(Output& output);
void write_label_studio(Output& output);

}  // namespace lanner
