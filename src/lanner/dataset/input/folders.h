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

/// What `predict --labels` calls its drafts, and the list that it writes beside them.
constexpr std::string_view drafts_name = "labelled";
constexpr std::string_view ranking_name = "to-label.json";
bool is_drafts_folder(const fs::path& folder);

/// The hidden folder in a dataset that `lanner label` has made, which has its own images whatever it is called.
constexpr std::string_view labelling_name = ".lanner-label";

/// Where the images of the labels in `root` are looked for: there, or one up from a folder such as `annotations`.
fs::path default_image_root(const fs::path& root);

/// The file system as a dataset's author saw it: each folder is listed once, and a name matches in any letter case.
/// Hidden files and __MACOSX are not there, and no list has a file that Lanner wrote.
class Folders {
 public:
  /// Every file below `folder`, through links, in order of name.
  const std::vector<fs::path>& files_under(const fs::path& folder);

  /// The files in `folder` itself.
  std::vector<fs::path> files_in(const fs::path& folder);

  /// From now on, `files_under` does not enter this folder from above.
  void pass_over(const fs::path& folder);
  /// From now on, `resolve` finds nothing outside these folders.
  void confine_to(std::vector<fs::path> folders) { bounds_ = std::move(folders); }

  /// What a path written in a file names, starting from `base`. It may have backslashes.
  std::optional<fs::path> resolve(const fs::path& base, std::string_view written);

  /// Folders that could not be listed, with the system's reason.
  const std::map<std::string, std::string>& unreadable() const { return unreadable_; }
  /// The drafts in output folders, which `files_under` did not enter.
  const std::set<fs::path>& drafts() const { return drafts_; }

 private:
  struct Listing {
    std::map<std::string, bool, std::less<>> is_folder;  ///< by name
    std::unordered_map<std::string, std::string> by_folded_name;
    bool has_ledger = false;
    std::error_code error;
  };

  const Listing& list(const std::string& folder);
  bool is_output(const Listing& listing, const fs::path& file);
  void walk(const fs::path& folder, std::set<fs::path>& ancestors, std::vector<fs::path>& files);

  std::unordered_map<std::string, Listing> listings_;
  std::map<std::string, std::vector<fs::path>> walks_;
  std::map<std::string, std::string> unreadable_;
  std::unordered_map<std::string, bool> outputs_;  ///< what is_output has found
  std::set<fs::path> passed_over_;
  std::set<fs::path> drafts_;
  std::vector<fs::path> bounds_;
};

/// Whether the suffix, such as ".json", is the file's in any letter case.
bool has_suffix(const fs::path& file, std::string_view suffix);

/// In lower case. "PedMasks_2017" has "ped" and "masks".
std::vector<std::string> words_of(std::string_view name);
/// Whether a word of the name is one of `words`.
bool has_word(std::string_view name, std::initializer_list<std::string_view> words);

/// "train", "val" or "test" for a name such as "valid" or "instances_train2017"; otherwise empty.
std::string_view split_in_name(std::string_view name);
/// The split of the innermost name in a path that has one.
std::string_view split_in_path(std::string_view path);
/// The split that the folders between `root` and `file` name.
std::string_view split_of_file(const fs::path& file, const fs::path& root);

/// The folders between `root` and `file`; for a file elsewhere, those below the folder that they share.
std::string_view folders_below(const fs::path& file, const fs::path& root);

/// How many leading folders two paths have in common.
int shared_depth(const fs::path& a, const fs::path& b);

bool is_inside(const fs::path& path, const fs::path& folder);

}  // namespace lanner
