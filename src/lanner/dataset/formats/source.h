#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/formats/file_kinds.h"
#include "lanner/dataset/input/image_finder.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// One DATA, as readers see it. Paths are absolute.
class Source {
 public:
  /// Unpacks an archive. Throws `no-such-data`, and as `unpacked` does.
  Source(const fs::path& data, const LoadOptions& load, const Observer& listener);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// The named file, or every file below the root.
  std::vector<fs::path> files();
  std::vector<fs::path> files_ending(std::string_view suffix);
  /// Those that seem to be of this format.
  std::vector<fs::path> files_of(std::string_view format);
  const FileKind& kind_of(const fs::path& path);

  /// Finds pictures below `image_root`.
  ImageFinder& finder() { return *finder_; }

  const LoadOptions& options;
  const Observer& observer;
  fs::path root;                  ///< the dataset's folder
  fs::path file;                  ///< the one file that the user named, if any
  fs::path image_root;            ///< where to look for images that are not where the labels say
  std::vector<fs::path> backups;  ///< folders in the root that are no part of the dataset
  Folders folders;

 private:
  void enter_archive(const fs::path& archive);
  void pass_over_backups();

  std::unique_ptr<ImageFinder> finder_;
  std::unordered_map<std::string, const FileKind*> kinds_;
};

}  // namespace lanner
