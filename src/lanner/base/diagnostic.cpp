#include "lanner/base/diagnostic.h"

#include <algorithm>
#include <utility>

#include "lanner/base/stand_ins.h"
#include "lanner/base/typos.h"

namespace lanner {

std::string_view severity_name(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "note";
}

Error::Error(Failure failure, Diagnostics diagnostics)
    : std::runtime_error(with_original_paths(diagnostics.at(0).message)),
      failure_(failure),
      diagnostics_(std::move(diagnostics)) {
  for (Diagnostic& diagnostic : diagnostics_) diagnostic = with_original_paths(std::move(diagnostic));
}

void fail(Failure failure, std::string code, std::string message, std::string help, Place place) {
  Diagnostic diagnostic{.code = std::move(code), .message = std::move(message), .help = std::move(help)};
  if (!place.file.empty()) diagnostic.examples.push_back(std::move(place));
  throw Error(failure, {std::move(diagnostic)});
}

Json diagnostics_json(const Diagnostics& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    Json examples = Json::array();
    for (const Place& place : diagnostic.examples) {
      Json example = {{"file", place.file}};
      if (place.line > 0) example["line"] = place.line;
      if (!place.record.empty()) example["record"] = place.record;
      if (!place.excerpt.empty()) example["excerpt"] = place.excerpt;
      examples.push_back(std::move(example));
    }
    list.push_back({{"code", diagnostic.code},
                    {"severity", severity_name(diagnostic.severity)},
                    {"count", diagnostic.count},
                    {"message", diagnostic.message},
                    {"help", diagnostic.help},
                    {"examples", std::move(examples)}});
  }
  return list;
}

std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  // A name cut short is as near as one slip, however much is missing.
  const auto distance = [&](std::string_view name) {
    const size_t edits = edit_distance(typed, name);
    return typed.size() >= 3 && name.starts_with(typed) ? std::min<size_t>(edits, 1) : edits;
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  return nearest == names.end() ? std::string() : *nearest;
}

}  // namespace lanner
