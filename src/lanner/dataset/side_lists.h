#pragma once

#include <functional>

#include "lanner/base/files.h"

// Lanner's own lists beside a dataset's labels, for what no label format can say.
namespace lanner {

struct SideList {
  std::string_view suffix;
  int version;
  const char* key;  ///< of its entries
  // The error for one that is damaged.
  const char* code;
  const char* message;
  const char* help;
};

/// Each list has a name of its own, so that folders can be merged.
void write_side_list(const SideList& kind, const fs::path& folder, Json entries);

/// Gives each entry to `take`, which may throw Json::exception. Throws the kind's error, or `newer-format`.
void read_side_list(const SideList& kind, const fs::path& file, const std::function<void(const Json&)>& take);

}  // namespace lanner
