#include "lanner/base/diagnostic_json.h"

namespace lanner {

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

}  // namespace lanner
