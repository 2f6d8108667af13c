#include "lanner/ranks/launch.h"

#include <unistd.h>

#include <array>
#include <sstream>

#include "lanner/base/files.h"

namespace lanner {

Launch this_launch() {
  const auto number = [](const char* name) {
    return static_cast<int>(std::strtol(environment_variable(name).c_str(), nullptr, 10));
  };
  if (const int size = number("OMPI_COMM_WORLD_SIZE"); size > 0) return {number("OMPI_COMM_WORLD_RANK"), size, true};
  if (const int size = number("PMI_SIZE"); size > 0) return {number("PMI_RANK"), size};
  // Not SLURM_NTASKS, which a batch script has too.
  if (const int size = number("SLURM_STEP_NUM_TASKS"); size > 0) return {number("SLURM_PROCID"), size};
  return {};
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> devices_in(const std::string& list) {
  std::vector<std::string> devices;
  std::istringstream items(list + ",");
  for (std::string item; std::getline(items, item, ',');) {
    const bool is_number = !item.empty() && item.find_first_not_of("0123456789") == std::string::npos;
    devices.push_back(is_number && !devices.empty() ? devices[0].substr(0, devices[0].find(':')) + ":" + item : item);
  }
  return devices;
}

}  // namespace lanner
