#include "lanner/dataset/input/unpack.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "lanner/base/cache.h"
#include "lanner/base/file_digest.h"
#include "lanner/base/stand_ins.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// One process at a time fills `folder`. It starts empty, and is gone afterwards unless it was moved.
class LockedScratchFolder {
 public:
  explicit LockedScratchFolder(fs::path path)
      : folder(std::move(path)), lock_(open_to_write(folder.native() + ".lock", O_RDWR)) {
    ::flock(lock_.get(), LOCK_EX);
    clear();
  }
  ~LockedScratchFolder() { clear(); }

  const fs::path folder;

 private:
  void clear() const {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  Descriptor lock_;
};

/// Of every name, link and byte below the folder. Empty where those cannot all be read.
std::string digest_of_tree(const fs::path& folder, const Observer& observer) {
  std::vector<std::string> lines;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      stop_if_asked(observer);
      const std::string content = entry.is_symlink()        ? "to " + fs::read_symlink(entry).native()
                                  : entry.is_regular_file() ? file_digest(entry)
                                                            : "";
      lines.push_back(sha256(entry.path().native().substr(folder.native().size()) + '\0' + content));
    }
  } catch (const fs::filesystem_error&) {
    return "";
  } catch (const Error& error) {
    if (error.failure() == Failure::stopped) throw;
    return "";
  }
  std::ranges::sort(lines);
  Sha256 whole;
  for (const std::string& line : lines) whole.add(line);
  return whole.finish();
}

/// Unpacks the archive, unless the folder is just as that left it before.
void keep_unpacked(const fs::path& archive, const fs::path& folder, const Observer& observer) {
  const fs::path record = folder.native() + ".digest";
  const auto is_whole = [&] {
    const std::optional<std::string> digest = read_sealed(record);
    return digest && !digest->empty() && digest == digest_of_tree(folder, observer);
  };
  if (is_whole()) return;
  make_folder(folder.parent_path());
  const LockedScratchFolder scratch(folder.native() + ".partial");
  if (is_whole()) return;  // by the process that this one waited for
  const fs::path fresh = scratch.folder / "fresh";
  unpack_into(archive, fresh, observer);
  write_sealed(record, digest_of_tree(fresh, observer));
  std::error_code error;
  fs::rename(folder, scratch.folder / "damaged", error);
  if (fs::rename(fresh, folder, error); error) fail_to_write(folder, error.value());
}

}  // namespace

bool is_archive(const fs::path& file) {
  constexpr std::array suffixes{".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"};
  return fs::is_regular_file(file) &&
         (std::ranges::any_of(suffixes, std::bind_front(has_suffix, file)) || peek_file(file, 4).starts_with("PK\3\4"));
}

fs::path unpacked(const fs::path& archive, const Observer& observer) {
  const fs::path cache = fs::absolute(cache_folder() / "unpacked");
  make_folder(cache);
  fs::path folder = fs::canonical(cache) / file_digest(archive);
  keep_unpacked(archive, folder, observer);
  add_remaker(folder, [archive = fs::absolute(archive), folder] {
    if (file_digest(archive) == folder.filename()) keep_unpacked(archive, folder, {});
  });
  add_stand_in(folder, archive);
  return folder;
}

}  // namespace lanner
