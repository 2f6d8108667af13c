#include "lanner/machine/death.h"

#include <fmt/format.h>

#include <cstring>

#include "lanner/base/units.h"

namespace lanner {

std::string describe(const Death& death) {
  if (death.cause == Death::Cause::device) return "lost the use of its device";
  if (death.cause == Death::Cause::crash) {
    return fmt::format("crashed with signal {} ({})", death.signal, ::strsignal(death.signal));
  }
  return fmt::format("was killed{} for lack of memory, with {} resident", death.memory_confirmed ? "" : ", probably",
                     format_bytes(death.peak_resident_bytes));
}

}  // namespace lanner
