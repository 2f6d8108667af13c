#include "lanner/machine/cgroup.h"

#include <fmt/format.h>

#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace lanner {
namespace {

bool lists(std::string_view comma_separated, std::string_view name) {
  return fmt::format(",{},", comma_separated).find(fmt::format(",{},", name)) != std::string::npos;
}

struct Membership {
  bool version_1 = false;
  fs::path group;
};

/// Lines read "ID:CONTROLLERS:GROUP", with no controllers for version 2.
std::optional<Membership> find_membership(std::string_view controller, const fs::path& root) {
  std::optional<Membership> unified;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (lists(controllers, controller)) return Membership{true, group};
    if (controllers.empty()) unified = Membership{false, group};
  }
  return unified;
}

/// mountinfo writes spaces and backslashes as a backslash and three octal digits.
std::string unescape(std::string text) {
  for (size_t at = text.find('\\'); at != std::string::npos && at + 3 < text.size(); at = text.find('\\', at + 1)) {
    text.replace(at, 4, 1,
                 static_cast<char>((text[at + 1] - '0') * 64 + (text[at + 2] - '0') * 8 + text[at + 3] - '0'));
  }
  return text;
}

}  // namespace

std::vector<fs::path> cgroup_folders(std::string_view controller, const fs::path& root) {
  const auto membership = find_membership(controller, root);
  if (!membership) return {};
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped, mounted_group, mount_point, type, options;
    fields >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (membership->version_1 ? type != "cgroup" || !lists(options, controller) : type != "cgroup2") continue;

    // A container mounts only its own branch of the tree.
    const fs::path below = membership->group.lexically_relative(unescape(mounted_group));
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<fs::path> folders = {root / fs::path(unescape(mount_point)).relative_path()};
    for (const fs::path& part : below) {
      if (part != ".") folders.insert(folders.begin(), folders.front() / part);
    }
    return folders;
  }
  return {};
}

}  // namespace lanner
