#pragma once

#include "lanner/base/files.h"

namespace lanner {

/// Keeps a second run out of a folder, by a lock on FOLDER/.lock that the kernel releases when its holder dies.
/// Makes the folder. Throws `run-in-use` if another holder is still there after `patience_seconds`, or `cannot-write`.
/// On a filesystem without locks it holds nothing.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder, double patience_seconds = 2);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_ = -1;
};

}  // namespace lanner
