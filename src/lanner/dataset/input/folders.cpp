#include "lanner/dataset/input/folders.h"

#include <algorithm>

#include "lanner/base/ownership.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char previous = ' ';
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) {
      if (std::isalpha(previous) == 0 || (std::islower(previous) != 0 && std::isupper(letter) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    previous = letter;
  }
  return words;
}

std::string_view folders_below(const fs::path& file, const fs::path& root) {
  const std::string_view path = file.native();
  const std::string prefix = root.native() + '/';
  const std::string_view shared(path.begin(), std::ranges::mismatch(path, prefix).in1);
  const std::string_view rest = path.substr(shared.rfind('/') + 1);
  return contains(rest, "/") ? rest.substr(0, rest.rfind('/')) : "";
}

fs::path default_image_root(const fs::path& root) {
  const std::string name = root.filename();
  const bool holds_labels = name.size() <= 11 && has_word(name, {"annotations", "annotation", "labels"});
  std::error_code absent;
  return holds_labels && root.has_relative_path() && !fs::exists(root / labelling_name, absent) ? root.parent_path()
                                                                                                : root;
}

bool is_drafts_folder(const fs::path& folder) {
  std::error_code absent;
  return folder.filename() == drafts_name && fs::exists(folder.parent_path() / ranking_name, absent);
}

const Folders::Listing& Folders::list(const std::string& folder) {
  const auto [entry, is_new] = listings_.try_emplace(folder);
  Listing& listing = entry->second;
  if (!is_new) return listing;
  std::error_code error;
  for (fs::directory_iterator item(folder.empty() ? "/" : folder, error), end; item != end; item.increment(error)) {
    const std::string name = item->path().filename();
    listing.has_ledger |= name == ledger_name;
    std::error_code ignored;
    if (name.starts_with('.') || name == "__MACOSX" || item->is_other(ignored)) continue;
    listing.is_folder[name] = item->is_directory(ignored);
  }
  listing.error = error;
  for (const auto& [name, is_folder] : listing.is_folder) listing.by_folded_name.try_emplace(fold(name), name);
  return listing;
}

bool Folders::is_output(const Listing& listing, const fs::path& file) {
  if (!listing.has_ledger) return false;
  const auto [entry, is_new] = outputs_.try_emplace(file);
  if (is_new) entry->second = lanner_wrote(file);
  return entry->second;
}

void Folders::walk(const fs::path& folder, std::set<fs::path>& ancestors, std::vector<fs::path>& files) {
  std::error_code error;
  const auto [real, is_new] = ancestors.insert(fs::canonical(folder, error));
  if (!is_new) return;
  limits::require_within(std::ssize(ancestors), limits::nesting, "levels of folders", folder);
  const Listing& listing = list(folder);
  if (listing.error) unreadable_[folder] = listing.error.message();
  for (const auto& [name, is_folder] : listing.is_folder) {
    fs::path path = folder / name;
    if (!is_folder) {
      if (!is_output(listing, path)) files.push_back(std::move(path));
    } else if (ancestors.size() > 1 && is_drafts_folder(path)) {
      drafts_.insert(path);
    } else if (!passed_over_.contains(path) && !is_inside(*real, fs::canonical(path, error))) {
      walk(path, ancestors, files);
    }
  }
  ancestors.erase(real);
}

const std::vector<fs::path>& Folders::files_under(const fs::path& folder) {
  const auto [entry, is_new] = walks_.try_emplace(folder);
  if (std::set<fs::path> ancestors; is_new) walk(folder, ancestors, entry->second);
  return entry->second;
}

std::vector<fs::path> Folders::files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  const Listing& listing = list(folder);
  for (const auto& [name, is_folder] : listing.is_folder) {
    if (!is_folder && !is_output(listing, folder / name)) files.push_back(folder / name);
  }
  return files;
}

void Folders::pass_over(const fs::path& folder) {
  passed_over_.insert(folder);
  walks_.clear();
}

std::optional<fs::path> Folders::resolve(const fs::path& base, std::string_view written) {
  std::string path = written.starts_with('/') ? "" : base.native();
  for (const std::string_view name : split_fields(written, "/\\")) {
    if (name == ".") continue;
    if (name == "..") {
      path.erase(std::min(path.rfind('/'), path.size()));
      continue;
    }
    // An absolute path may pass through folders that can be entered but not listed.
    if (written.starts_with('/') || name.starts_with('.')) {
      std::error_code ignored;
      if (const std::string next = path + '/' + std::string(name); fs::is_directory(next, ignored)) {
        path = next;
        continue;
      }
    }
    const Listing& listing = list(path);
    if (listing.is_folder.contains(name)) {
      path.append("/").append(name);
    } else if (const auto other = listing.by_folded_name.find(fold(name)); other != listing.by_folded_name.end()) {
      path.append("/").append(other->second);
    } else {
      return std::nullopt;
    }
  }
  const auto holds_it = [&](const fs::path& folder) { return is_inside(path, folder); };
  if (path.empty() || (!bounds_.empty() && std::ranges::none_of(bounds_, holds_it))) return std::nullopt;
  return path;
}

bool has_suffix(const fs::path& file, std::string_view suffix) {
  const std::string_view name = file.native();
  return name.size() > suffix.size() &&
         std::ranges::equal(name.substr(name.size() - suffix.size()), suffix,
                            [](unsigned char own, char wanted) { return std::tolower(own) == wanted; });
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::vector<std::string> own = words_of(name);
  return std::ranges::find_first_of(own, words) != own.end();
}

std::string_view split_in_name(std::string_view name) {
  const bool train = has_word(name, {"train", "training", "trainset", "trainval"});
  const bool val = has_word(name, {"val", "valid", "validation", "validate", "valset", "minival", "eval"});
  const bool test = has_word(name, {"test", "testing", "testset"});
  if (int{train} + int{val} + int{test} != 1) return "";
  return train ? "train" : val ? "val" : "test";
}

std::string_view split_in_path(std::string_view path) {
  std::string_view split;
  for (const std::string_view name : split_fields(path, "/\\")) {
    if (const std::string_view own = split_in_name(name); !own.empty()) split = own;
  }
  return split;
}

std::string_view split_of_file(const fs::path& file, const fs::path& root) {
  return split_in_path(folders_below(file, root));
}

int shared_depth(const fs::path& a, const fs::path& b) {
  return static_cast<int>(std::count(a.native().begin(), std::ranges::mismatch(a.native(), b.native()).in1, '/'));
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace lanner
