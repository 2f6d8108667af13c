#include "lanner/runtime/budget.h"

namespace lanner {

std::map<c10::DeviceType, MemoryCap>& memory_caps() {
  static std::map<c10::DeviceType, MemoryCap> caps;
  return caps;
}

}  // namespace lanner
