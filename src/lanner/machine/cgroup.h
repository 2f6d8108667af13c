#pragma once

#include <string_view>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// The folders whose limits bind this process for one controller: its own cgroup, then each visible ancestor.
/// `controller` is "memory" or "cpu". Version 1 wins on a hybrid machine. Empty where there are no cgroups.
std::vector<fs::path> cgroup_folders(std::string_view controller, const fs::path& root);

}  // namespace lanner
