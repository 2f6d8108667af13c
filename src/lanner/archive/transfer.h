#pragma once

#include "lanner/archive/http.h"
#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// A download's bytes so far, in a file beside its target that outlives the process. It waits for any other process
/// that is downloading the same file.
class PartialDownload {
 public:
  PartialDownload(const fs::path& target, const Observer& observer);
  /// Leaves no empty file.
  ~PartialDownload();

  const fs::path& file() const { return file_; }
  int64_t size() const;
  void cut_to(int64_t bytes);
  void append(std::string_view bytes);
  void rename_to(const fs::path& target);

 private:
  fs::path file_;
  Descriptor descriptor_;
};

/// Fetches the rest of a file. It tries again after whatever may pass, for as long as the tries bring new bytes, and
/// waits as the server asks. `in_a_hurry` gives up sooner. Gives the SHA-256 that the hub announced, if any.
std::string transfer_rest(HttpRequest request, PartialDownload& partial, const std::string& title, bool in_a_hurry,
                          const Observer& observer);

}  // namespace lanner
