#pragma once

#include <unordered_map>

#include "lanner/dataset/input/folders.h"

namespace lanner {

/// Finds the picture that a label file means, where the path written in it is stale or absent.
class ImageFinder {
 public:
  ImageFinder(Folders& folders, fs::path root) : folders_(folders), root_(std::move(root)) {}

  /// Every picture below the root, except masks.
  std::vector<fs::path> all() const;

  /// The likeliest pictures with this stem; more than one where nothing tells them apart. In falling weight, a picture
  /// is likelier for ending in more of the `written` path, lying in `split`, being near `label_file`, and sharing
  /// folder names with it.
  std::vector<fs::path> find(std::string_view stem, std::string_view written, const fs::path& label_file,
                             std::string_view split);

 private:
  Folders& folders_;
  fs::path root_;
  bool indexed_ = false;
  std::unordered_map<std::string, std::vector<fs::path>> by_stem_;
};

/// The last name of a path that may have backslashes, without the suffix of an image or label file.
std::string written_stem(std::string_view written);

}  // namespace lanner
