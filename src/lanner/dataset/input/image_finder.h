#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lanner/dataset/input/folders.h"

namespace lanner {

/// What the name of its folder says that a picture is. A drawing shows a photo with its labels, or reduced.
enum class PictureRole : uint8_t { photo, mask, drawing };

PictureRole role_of(const fs::path& picture, const fs::path& root);

/// Whether a folder is called images, JPEGImages or the like.
bool is_images_name(std::string_view name);

/// "a" for "a_mask" and "a-instances"; any other stem as it is.
std::string without_mask_word(const std::string& stem);

/// The last name of a path that may have backslashes, without the suffix of an image or an XML file.
std::string written_stem(std::string_view written);

struct ImageMatch {
  /// What had to differ from the name as it was written.
  enum class Guess : uint8_t { nothing, folder, name };

  std::vector<fs::path> files;  ///< more than one where nothing tells them apart
  Guess guess = Guess::nothing;
};

/// Finds the picture that a label means, for every format. docs/datasets.md gives the order.
class ImageFinder {
 public:
  ImageFinder(Folders& folders, fs::path root) : folders_(folders), root_(std::move(root)) {}

  /// Every picture below the root, except masks and drawings.
  std::vector<fs::path> all();

  /// `written` is a stem, a name, a path or an address, as `label_file` has it for an image of `split`.
  /// Pictures that `is_excluded` holds for are not considered.
  ImageMatch find(std::string_view written, const fs::path& label_file, std::string_view split,
                  const std::function<bool(const fs::path&)>& is_excluded = nullptr);

  /// Whether `file` has the name of a picture, its suffix aside.
  bool is_named_after_picture(const fs::path& file);

 private:
  /// By folded stem, and by folded "folder/stem". Each list is in order of path.
  using Index = std::unordered_map<std::string, std::vector<const fs::path*>>;

  struct Search {
    std::string_view written;
    const fs::path& label_file;
    std::string_view split;
    const std::function<bool(const fs::path&)>& is_excluded;
  };

  void make_index();
  bool has_photo_called(const std::string& stem);
  ImageMatch find_spelled(const Index& index, const Search& search);
  ImageMatch likeliest(const Index& index, const std::string& stem, bool has_suffix, const Search& search);

  Folders& folders_;
  fs::path root_;
  bool indexed_ = false;
  Index pictures_;
  Index without_prefix_;
};

}  // namespace lanner
