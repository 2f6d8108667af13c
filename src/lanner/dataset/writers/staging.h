#pragma once

#include "lanner/base/files.h"

namespace lanner {

/// A hidden folder inside `target`, in which a dataset is written so that it appears whole. What is not kept is
/// removed.
class Staging {
 public:
  explicit Staging(const fs::path& target);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// Moves everything into a target that is empty.
  void keep() const;
  /// The same for a target that may have some of these files already. If it has any other, throws `not-lanners-file`
  /// and changes nothing.
  void merge() const;

  const fs::path folder;

 private:
  bool target_existed_;
};

/// Whether it is such a folder, as a killed process leaves it, or the ledger of outputs that have been deleted.
bool is_leftover(const fs::path& entry);

}  // namespace lanner
