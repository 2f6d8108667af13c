#include "lanner/dataset/input/limits.h"

#include <fmt/format.h>

#include "lanner/base/diagnostic.h"

namespace lanner::limits {

void require_within(int64_t value, int64_t limit, std::string_view what, const fs::path& file) {
  if (value <= limit) return;
  const std::string excess = fmt::format("more than {} {}", format_count(limit), what);
  fail(Failure::refused, "over-limit", "a file is past Lanner's limits: it has " + excess,
       "real labels stay far below this: check what wrote the file", {.file = file, .excerpt = excess});
}

}  // namespace lanner::limits
