#pragma once

#include <span>

#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/csv.h"
#include "lanner/dataset/labels.h"

namespace lanner {

class Source;
struct Reader;

/// A reader that finds nothing of its format adds no records and records no error.
struct Format {
  std::string_view name;
  void (*read)(Reader&);
  Notation notation;
  bool is_last_resort = false;  ///< it is slow to read, and tried only where no earlier format has objects
};

/// Where two formats are equally complete, the earlier is taken.
std::span<const Format> formats();

/// Reads the most complete format that the source holds. Throws `no-dataset` where it holds none.
Labels read_labels(Source& source, Findings& findings);

void read_coco(Reader& reader);
void read_labelme(Reader& reader);
void read_voc(Reader& reader);
void read_yolo(Reader& reader);
void read_cvat(Reader& reader);
void read_label_studio(Reader& reader);
void read_via(Reader& reader);
void read_createml(Reader& reader);
void read_vott(Reader& reader);
void read_box_tables(Reader& reader);
void read_open_images(Reader& reader);
void read_kitti(Reader& reader);
void read_dota(Reader& reader);
void read_mot(Reader& reader);
void read_cityscapes(Reader& reader);
void read_panoptic(Reader& reader);
void read_masks(Reader& reader);

/// Whether a row is the header of a table of boxes, or the first of one that has none.
bool starts_box_table(const CsvRow& row);
bool is_open_images_header(const CsvRow& row);

// Whether the start of a file's text is of that format.
bool is_kitti_text(std::string_view text);
bool is_dota_text(std::string_view text);

/// Adds one COCO file's classes and records. Each record's image path is `file_name` as written.
/// False, with nothing added, where the file has none of COCO's lists. Throws Error for a file that is not JSON.
bool read_coco_file(const fs::path& file, Reader& reader);

/// Gives the records the splits that lists such as ImageSets/Main/train.txt state, and the order of those lists.
void apply_split_lists(Reader& reader);

}  // namespace lanner
