#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// A folder with this file in it was written by `lanner check --preview`, and is no part of a dataset.
constexpr std::string_view preview_marker = ".lanner-preview";

/// The file system as a dataset's author saw it: each folder is listed once, and a name matches in any letter case.
/// Hidden files, __MACOSX and Lanner's own output folders are not there.
class Folders {
 public:
  /// Every file below `folder`, through links, in order of name.
  const std::vector<fs::path>& files_under(const fs::path& folder);

  /// What a path written in a file names, starting from `base`. It may have backslashes.
  std::optional<fs::path> resolve(const fs::path& base, std::string_view written);

  /// Folders that could not be listed, with the system's reason.
  const std::map<std::string, std::string>& unreadable() const { return unreadable_; }

 private:
  struct Listing {
    std::map<std::string, bool, std::less<>> is_folder;  ///< by name
    std::unordered_map<std::string, std::string> by_folded_name;
    bool is_output = false;
    std::error_code error;
  };

  const Listing& list(const std::string& folder);
  void walk(const fs::path& folder, std::set<fs::path>& ancestors, std::vector<fs::path>& files);

  std::unordered_map<std::string, Listing> listings_;
  std::map<std::string, std::vector<fs::path>> walks_;
  std::map<std::string, std::string> unreadable_;
};

/// Whether the suffix, such as ".json", is the file's in any letter case.
bool has_suffix(const fs::path& file, std::string_view suffix);

/// Whether a word of the name, in any letter case, is one of `words`. "PedMasks_2017" has "ped" and "masks".
bool has_word(std::string_view name, std::initializer_list<std::string_view> words);

/// "train", "val" or "test" for a name such as "valid" or "instances_train2017"; otherwise empty.
std::string_view split_in_name(std::string_view name);
/// The split of the innermost name in a path that has one.
std::string_view split_in_path(std::string_view path);
/// The split that the folders between `root` and `file` name.
std::string_view split_of_file(const fs::path& file, const fs::path& root);

/// How many leading folders two paths have in common.
int shared_depth(const fs::path& a, const fs::path& b);

bool is_inside(const fs::path& path, const fs::path& folder);

/// Whether a file lies in a folder of mask pictures, such as masks/ or SegmentationObject/.
bool is_mask_picture(const fs::path& file, const fs::path& root);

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
