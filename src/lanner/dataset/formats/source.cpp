#include "lanner/dataset/formats/source.h"

#include <fmt/format.h>

#include "lanner/dataset/input/text.h"
#include "lanner/dataset/input/unpack.h"
#include "lanner/imaging/decode.h"

namespace lanner {
namespace {

fs::path existing_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    fail(Failure::refused, "no-such-data", fmt::format("cannot open {}: {}", path.string(), error.message()),
         "name a dataset's folder, a label file such as data.yaml, or a zip or tar file; put quotes around a path with "
         "spaces",
         {.file = path});
  }
  // A linked file belongs with the files around the link.
  return fs::is_directory(real) ? real : fs::canonical(fs::absolute(path).parent_path()) / path.filename();
}

bool is_backup_name(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  return !words.empty() &&
         is_one_of(words.back(), {"archive", "archives", "archived", "backup", "backups", "bak", "old", "trash"});
}

}  // namespace

Source::Source(const fs::path& data, const LoadOptions& load, const Observer& listener)
    : options(load), observer(listener), root(existing_path(data)) {
  const bool is_packed = is_archive(root);
  if (is_packed) enter_archive(fs::path(root));
  if (!fs::is_directory(root)) file = std::exchange(root, root.parent_path());
  image_root = options.images.empty() ? default_image_root(root) : existing_path(options.images);
  if (is_packed) folders.confine_to({root, image_root});
  if (file.empty()) pass_over_backups();
  finder_ = std::make_unique<ImageFinder>(folders, image_root);
}

/// Most archives hold one folder, which is the dataset's.
void Source::enter_archive(const fs::path& archive) {
  root = unpacked(archive, observer);
  const std::vector<fs::path>& all = folders.files_under(root);
  if (all.empty()) return;
  const fs::path top = root / *all.front().lexically_relative(root).begin();
  if (fs::is_directory(top) && is_inside(all.back(), top) && split_in_name(top.filename().native()).empty()) root = top;
}

/// A backup is a whole dataset of its own, beside another.
void Source::pass_over_backups() {
  struct Contents {
    bool images = false;
    bool labels = false;
  };
  std::map<std::string, Contents> by_backup;  // and under "" all the rest
  for (const fs::path& path : folders.files_under(root)) {
    const std::string_view below = folders_below(path, root);
    const std::string_view top = below.substr(0, below.find('/'));
    Contents& contents = by_backup[std::string(is_backup_name(top) ? top : "")];
    contents.images = contents.images || is_image_name(path);
    contents.labels = contents.labels || !kind_of(path).format.empty();
  }
  for (const auto& [name, contents] : by_backup) {
    const Contents& rest = by_backup.begin()->second;
    if (by_backup.contains("") && rest.images && rest.labels && !name.empty() && contents.labels)
      backups.push_back(root / name);
  }
  for (const fs::path& folder : backups) folders.pass_over(folder);
}

std::vector<fs::path> Source::files() { return file.empty() ? folders.files_under(root) : std::vector{file}; }

std::vector<fs::path> Source::files_ending(std::string_view suffix) {
  const std::vector<fs::path> named{file};
  std::vector<fs::path> found;
  std::ranges::copy_if(file.empty() ? folders.files_under(root) : named, std::back_inserter(found),
                       [&](const fs::path& path) { return has_suffix(path, suffix); });
  return found;
}

std::vector<fs::path> Source::files_of(std::string_view format) {
  const std::vector<fs::path> named{file};
  std::vector<fs::path> found;
  std::ranges::copy_if(file.empty() ? folders.files_under(root) : named, std::back_inserter(found),
                       [&](const fs::path& path) { return kind_of(path).format == format; });
  return found;
}

const FileKind& Source::kind_of(const fs::path& path) {
  const auto [entry, is_new] = kinds_.try_emplace(path.native());
  if (is_new) entry->second = &guess_file_kind(path);
  return *entry->second;
}

}  // namespace lanner
