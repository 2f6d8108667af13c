#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lanner/base/files.h"
#include "lanner/base/units.h"

namespace lanner {

/// A JSON value, read as home-made exporters mean it: null is absent, and a number may be written as a string.
/// It is valid only during the visit that received it.
class JsonValue {
 public:
  /// Room for simdjson's element, which keeps that library's header out of every reader.
  using Handle = std::array<uintptr_t, 2>;

  JsonValue() = default;
  explicit JsonValue(Handle handle) : handle_(handle) {}

  explicit operator bool() const { return handle_[0] != 0; }
  bool is_list() const;
  bool is_object() const;
  bool is_text() const;

  /// Absent where this is no object or lacks the member.
  JsonValue operator[](std::string_view member) const;
  /// Empty where this is no list.
  std::vector<JsonValue> items() const;
  /// Calls `visit` with each member of an object that is not null.
  void for_each_member(const std::function<void(std::string_view name, JsonValue value)>& visit) const;
  /// Empty where this is no string.
  std::string_view text() const;
  /// Nothing but for a number that is written without a point, and fits.
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  /// NaN for what is not a number.
  float coordinate() const { return static_cast<float>(number().value_or(NAN)); }
  /// The numbers of a list, or of a list of points, in order. What is not a number gives NaN.
  template <typename Real = float>
  std::vector<Real> coordinates() const;
  /// An id as text, so that 7, 7.0 and "7" are one key. Empty where this is neither number nor string.
  std::string key() const;
  std::string json() const;

 private:
  Handle handle_{};
};

/// `index` is the value's place in the member's list, or -1 where the member is not a list.
using JsonVisitor = std::function<void(std::string_view member, int64_t index, JsonValue value)>;

struct JsonReading {
  bool takes_bare_list = false;  ///< the file may be one list, which is visited as a member with no name
  int64_t chunk_bytes = 256 * kibibyte;
};

/// Visits the members of a top-level object, and a member that is a list one item at a time, so that memory does not
/// grow with the file. Python's NaN and Infinity are read, and so are whole numbers of any length, all as strings.
/// Gives the names of the members that are lists. Throws `bad-json`, `not-utf8` or `over-limit`.
std::set<std::string> stream_json(const fs::path& file, const JsonVisitor& visit, JsonReading reading = {});

/// The line of `key` in an item that stream_json has visited, or else of that item. It reads the file again, and gives
/// 0 for one that cannot be, such as a pipe.
int64_t line_in_json(const fs::path& file, std::string_view member, int64_t index, std::string_view key);

}  // namespace lanner
