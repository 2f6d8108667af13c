#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Plain values as bytes, for another process of the same program. Never for a file.

namespace lanner {

template <typename T>
  requires std::is_trivially_copyable_v<T>
void pack(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void pack(std::string& bytes, const std::vector<T>& values) {
  pack(bytes, values.size());
  for (const T& value : values) pack(bytes, value);
}

/// Takes a value from the front.
template <typename T>
  requires std::is_trivially_copyable_v<T>
void unpack(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) throw std::length_error("a message is cut short");
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
}

/// Appends to `values`.
template <typename T>
void unpack(std::string_view& bytes, std::vector<T>& values) {
  size_t count = 0;
  for (unpack(bytes, count); count > 0; --count) unpack(bytes, values.emplace_back());
}

}  // namespace lanner
