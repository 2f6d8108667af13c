#pragma once

#include <vector>

#include "lanner/base/files.h"

// A folder's ledger is a hidden file that lists what Lanner wrote there. Any number of threads and processes may use
// one at once, and each call takes about the same time however long it is. ownership.h says what its entries mean.

namespace lanner {

constexpr std::string_view ledger_name = ".lanner-outputs";

struct Fingerprint {
  int64_t bytes = 0;
  std::string sha256;

  bool operator==(const Fingerprint&) const = default;
};

/// What the ledger beside `file` lists under its name. Nothing where there is no ledger, or none that can be read.
std::vector<Fingerprint> ledger_entry(const fs::path& file);

enum class Outlasts : uint8_t { kill, power_cut };

/// Makes this the file's entry. Throws `disk-full` or `cannot-write`, and then the old entry stands. It does nothing
/// where the ledger is another user's and cannot be replaced, as in /tmp.
void enter_in_ledger(const fs::path& file, const std::vector<Fingerprint>& entry, Outlasts outlasts = Outlasts::kill);

}  // namespace lanner
