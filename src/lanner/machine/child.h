#pragma once

#include <functional>
#include <string>

namespace lanner {

struct ChildResult {
  std::string output;
  int signal = 0;  ///< that ended it
  bool timed_out = false;
};

/// What `work` gives in a forked process, which is killed after `seconds`. If `work` throws, it aborts.
ChildResult run_in_child(const std::function<std::string()>& work, double seconds);

}  // namespace lanner
