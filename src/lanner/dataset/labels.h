#pragma once

#include <map>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/dataset.h"

// Labels as their files state them, before any check. Every reader gives these, and every check works on them.
namespace lanner {

/// One row of a file's class table, or an id or name that labels use without one.
struct ClassEntry {
  std::string name;           ///< empty for an id that no table declares
  std::string key;            ///< the id as written; empty in formats that have none
  std::string parent;         ///< COCO's supercategory
  std::string table;          ///< the file that declares it, or should have
  int part = 0;               ///< which of several DATA it is from
  Skeleton skeleton;          ///< as far as the file states it; its labels' points have this order
  bool lists_points = false;  ///< the file gives that order; otherwise names are added as they are met
};

/// How a file writes its objects.
struct Notation {
  std::string_view box_format = "xyxy";
  bool normalised = false;       ///< coordinates are shares of the image's sides
  std::string_view record_list;  ///< the list that positions index, such as "shapes"; if empty, they are lines
  bool list_for_each_image = false;

  bool operator==(const Notation&) const = default;
};

/// What few labels have, in the notation's units.
struct WrittenShapes {
  Polygon corners;               ///< of a turned box, whose bounds are the label's numbers
  std::vector<Keypoint> points;  ///< with their visibility as written; those past the end are absent

  bool operator==(const WrittenShapes&) const = default;
};

struct Label {
  int class_entry = 0;                          ///< into Labels::classes
  int position = 0;                             ///< see Notation::record_list
  std::optional<std::array<float, 4>> numbers;  ///< of the box, as written
  float area = 0;                               ///< 0 where none is stated
  bool crowd = false;
  bool is_scored = false;  ///< it has a model's score
  Mask mask;
  std::shared_ptr<WrittenShapes> finer;  ///< null where it has none

  WrittenShapes& finer_shapes() { return *(finer ? finer : finer = std::make_shared<WrittenShapes>()); }
  bool has_corners() const { return finer && !finer->corners.empty(); }
  bool has_points() const { return finer && !finer->points.empty(); }
};

struct DraftedObject {
  std::string name;  ///< of its class
  Box box;
  Polygon points;  ///< x and y of the keypoints that are there
};
/// The objects that a model drafted for an image.
using Draft = std::vector<DraftedObject>;
/// By the image's content hash.
using Drafts = std::multimap<uint64_t, Draft>;

/// One image and what is said about it.
struct ImageRecord {
  std::string_view split;          ///< "train", "val", "test", or empty in a dataset that has no splits
  ImageFile image;                 ///< a reader fills the path; checks fill the rest
  std::string label_file;          ///< empty where the image has none
  std::string replaced;            ///< the file that an embedded picture stands in for
  std::optional<Place> listed_at;  ///< the line of a list that names an image which is not there
  std::optional<Size> declared;
  std::string_view remark;  ///< the code of a problem with the whole image that a preview would show
  bool found = true;
  bool usable = true;
  uint64_t content_hash = 0;
  std::vector<Label> labels;
  const Notation* notation = nullptr;  ///< static; a reader may leave it to be its format's
  int part = 0;                        ///< which of several DATA it is from
  int position = 0;                    ///< among the records as they were read, before lists of splits ordered them
  std::string id;                      ///< see LabelledImage
  Rectangles rectangles = Rectangles::boxes_if_upright;
  bool needs_no_label_file = false;  ///< in its format, an image without one has no objects

  Place place_at(int label_position) const;
};

struct Labels {
  std::string format;
  std::vector<ClassEntry> classes;
  std::vector<ImageRecord> records;
  Drafts drafts;

  /// The entry of a class that is known by its name alone, made on first use.
  int class_named(const std::string& name);
  Place place_of(const ImageRecord& record, const Label& label) const;
  /// Adds the classes and records of another DATA.
  void join(Labels other, int part);

  std::map<std::string, int> entry_by_name;
};

/// A label of this name marks a region to ignore, for every class.
constexpr std::string_view ignore_class = "__ignore__";

/// The corners that four numbers mean under "xyxy", "xywh" or "cxcywh".
Box box_from_numbers(const std::array<float, 4>& numbers, std::string_view box_format);

Polygon outline_of(const OrientedBox& box);
/// x and y of those that are there.
Polygon places_of(const std::vector<Keypoint>& points);

/// A declared size; 0 x 0 where either side is absent or absurd.
Size declared_size(std::optional<double> width, std::optional<double> height);

}  // namespace lanner
