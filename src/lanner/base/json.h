#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

namespace lanner {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// JSON text. Bytes that are not UTF-8, as in some file names, become U+FFFD. An `indent` of -1 gives one line.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace lanner
