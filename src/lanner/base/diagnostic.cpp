#include "lanner/base/diagnostic.h"

#include <utility>

namespace lanner {

std::string_view severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "note";
}

Error::Error(Failure failure, Diagnostics diagnostics)
    : std::runtime_error(diagnostics.at(0).message), failure_(failure), diagnostics_(std::move(diagnostics)) {}

void fail(Failure failure, std::string code, std::string message, std::string help, Place place) {
  Diagnostic diagnostic{.code = std::move(code), .message = std::move(message), .help = std::move(help)};
  if (!place.file.empty()) diagnostic.examples.push_back(std::move(place));
  throw Error(failure, {std::move(diagnostic)});
}

}  // namespace lanner
