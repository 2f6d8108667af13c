#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace lanner {

using Json = nlohmann::ordered_json;

/// JSON text. Bytes that are not UTF-8, as in some file names, become U+FFFD. An `indent` of -1 gives one line.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace lanner
