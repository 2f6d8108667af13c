#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "lanner/base/json.h"

namespace lanner::report {

/// A file of pages/, or Plotly's script, by its name without the folder. cmake/embed.cmake defines this.
std::string_view page_file(std::string_view name);

/// Markup. A string becomes this only by being escaped, so users' text stays text.
class Html {
 public:
  using Fields = std::initializer_list<std::pair<const char*, Html>>;

  Html() = default;
  /// Bytes that are not UTF-8 become U+FFFD.
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}
  /// The same, but options, and what stands between backticks, are set as code.
  static Html prose(std::string_view text);
  /// For the inside of a script element.
  static Html json(const Json& data);

  /// Appends the template of pages/templates.html that has this id, with each field in place of its {name}.
  Html& add(std::string_view id, Fields fields = {});
  /// Appends a whole template.
  Html& fill(std::string_view source, Fields fields);

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

}  // namespace lanner::report
