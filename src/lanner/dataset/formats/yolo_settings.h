#pragma once

#include <map>
#include <optional>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"

namespace lanner {

/// What a data.yaml or a darknet .data file says. Paths are as written.
struct YoloSettings {
  struct Entry {
    std::string_view split;
    std::string path;
    int line = 0;
  };

  fs::path file;
  std::string base;
  std::vector<Entry> entries;
  std::map<int64_t, std::string> names;
  std::string names_file;
  std::optional<int64_t> class_count;
  bool keypoints = false;
};

/// Throws `bad-yaml` or `over-limit`. No key is ever run.
YoloSettings parse_data_yaml(const std::string& text, const fs::path& file);
YoloSettings parse_darknet_data(std::string_view text, const fs::path& file);

}  // namespace lanner
