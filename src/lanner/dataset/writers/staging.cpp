#include "lanner/dataset/writers/staging.h"

#include <fmt/format.h>
#include <unistd.h>

#include <vector>

#include "lanner/base/ownership.h"

namespace lanner {
namespace {

/// Relative to the folder, and without hidden ones.
std::vector<fs::path> visible_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || !entry->is_directory()) {
      files.push_back(entry->path().lexically_relative(folder));
    }
  }
  return files;
}

}  // namespace

Staging::Staging(const fs::path& target)
    : folder(target / fmt::format(".partial-{}", ::getpid())), target_existed_(fs::exists(target)) {}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  if (!target_existed_) fs::remove(folder.parent_path(), ignored);  // only if it is still empty
}

void Staging::keep() const {
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {}))
    fs::rename(entry, folder.parent_path() / entry.filename());
}

void Staging::merge() const {
  const fs::path target = folder.parent_path();
  for (const fs::path& name : visible_files(target)) {
    const bool is_same = fs::is_regular_file(folder / name) &&
                         fs::file_size(folder / name) == fs::file_size(target / name) &&
                         read_file(folder / name) == read_file(target / name);
    if (!is_same) refuse_to_replace(target / name);
  }
  for (const fs::path& name : visible_files(folder)) {
    fs::create_directories((target / name).parent_path());
    if (!fs::exists(target / name)) fs::rename(folder / name, target / name);
  }
}

bool is_leftover(const fs::path& entry) {
  return entry.filename().native().starts_with(".partial-") || entry.filename() == ledger_name;
}

}  // namespace lanner
