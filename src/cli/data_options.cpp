#include "data_options.h"

#include <fmt/ranges.h>

namespace lanner::cli {

std::vector<Option> with_data_options(std::vector<Option> options) {
  for (const LoadSwitch& entry : load_switches()) {
    options.push_back({.name = "--" + std::string(entry.name),
                       .value_name = std::string(entry.placeholder),
                       .help = std::string(entry.help),
                       .repeated = entry.name == "class-map"});
  }
  return options;
}

LoadOptions read_data_options(const Arguments& arguments, LoadOptions base) {
  for (const LoadSwitch& entry : load_switches()) {
    const std::string name = "--" + std::string(entry.name);
    if (!arguments.has(name)) continue;
    entry.set(base, entry.name == "class-map" ? fmt::format("{}", fmt::join(arguments.list(name), ","))
                                              : arguments.text(name));
  }
  return base;
}

}  // namespace lanner::cli
