#pragma once

#include <span>

#include "lanner/dataset/formats/reader.h"
#include "lanner/imaging/bitmap.h"

// Pictures whose values say which object, or which class, each pixel belongs to.
namespace lanner {

struct MaskValues {
  cv::Mat values;  ///< 32-bit; a colour is red + 256 green + 65536 blue
  int white = 255;
  bool is_coloured = false;
  bool is_indexed = false;
  bool is_jpeg = false;

  /// The grey of this level.
  int grey(int level) const { return is_coloured ? level * 0x010101 : level; }
};

/// The picture `bytes`, which `file` holds or is. Throws `damaged-mask` or `over-limit`.
MaskValues read_mask_values(const fs::path& file, std::string_view bytes);
MaskValues read_mask_values(const fs::path& file);

/// What the values of a set of masks mean, which no one picture can show.
struct MaskConventions {
  int background = 0;        ///< the value that fills the borders of most
  bool is_numbered = false;  ///< objects count from 1, so white among them is void
  bool has_void = false;     ///< some picture has that, so white is void even where it is alone

  /// From a sample of the files.
  static MaskConventions of(std::span<const fs::path> files);
};

/// A picture's objects by their values, without background and void. Reports what it assumed, and `smoothed-mask`.
InstanceMap read_instance_map(Reader& reader, const fs::path& file, const MaskConventions& conventions);

/// The names of the values in pictures of classes, from a file such as labelmap.txt.
class ClassColours {
 public:
  /// Unless 0 can be a class, a list without colours that does not start with the background starts at 1.
  explicit ClassColours(Reader& reader, bool zero_can_be_a_class = false);

  bool empty() const { return names_.empty(); }
  /// Empty for a value that has no name.
  std::string name_at(int64_t index) const;
  /// The class of a value in `picture`, or nothing for the background. A value with no name is its own.
  std::optional<int> entry_for(Reader& reader, const MaskValues& picture, int value) const;

 private:
  fs::path file_;
  std::vector<std::string> names_;
  std::map<int, std::string> by_colour_;
};

/// Adds an object that is only a mask, whose position is its place among `labels`.
inline void add_mask_label(std::vector<Label>& labels, int class_entry, Rle rle, bool crowd = false) {
  const auto position = static_cast<int>(labels.size());
  labels.push_back({.class_entry = class_entry, .position = position, .crowd = crowd, .mask = std::move(rle)});
}

/// The objects of a picture of instances, each with the class that a picture of classes gives it. With no picture of
/// instances, each region of a class is an object.
std::vector<Label> read_layers(Reader& reader, const fs::path& instances, const fs::path& classes,
                               const ClassColours& colours);

/// "object" or "class" for a picture in a folder such as SegmentationObject or SegmentationClass; otherwise empty.
std::string_view layer_of(const fs::path& picture);

}  // namespace lanner
