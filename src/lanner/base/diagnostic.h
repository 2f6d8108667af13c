#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/json.h"

namespace lanner {

enum class Severity : uint8_t { error, warning, note };

std::string_view severity_name(Severity severity);

/// Where a problem is. `line` counts from 1 and is 0 where the file has no lines worth naming.
struct Place {
  std::string file;
  int64_t line = 0;
  std::string record;   ///< such as "annotations[12]"
  std::string excerpt;  ///< the offending text or value
};

/// One kind of problem, however often it occurs. `code` is stable and listed in docs/diagnostics.md.
struct Diagnostic {
  std::string code;
  Severity severity = Severity::error;
  int64_t count = 1;
  std::string message;
  std::string help;
  std::vector<Place> examples;
};

using Diagnostics = std::vector<Diagnostic>;

/// Why a job ended early. The values are the command's exit codes.
enum class Failure : uint8_t { refused = 1, usage = 2, machine = 3, diverged = 4, bug = 70, stopped = 75 };

/// Every failure that Lanner foresees. It carries at least one diagnostic.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, Diagnostics diagnostics);

  Failure failure() const { return failure_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }

 private:
  Failure failure_;
  Diagnostics diagnostics_;
};

/// Throws an Error with one diagnostic. A place with no file is left out.
[[noreturn]] void fail(Failure failure, std::string code, std::string message, std::string help, Place place = {});

/// The `diagnostics` list of every JSON document.
Json diagnostics_json(const Diagnostics& diagnostics);

/// The name that `typed` was most likely meant to be: the first with the fewest edits, letter case aside.
/// Empty only where there are no names.
std::string nearest_name(std::string_view typed, const std::vector<std::string>& names);

}  // namespace lanner
