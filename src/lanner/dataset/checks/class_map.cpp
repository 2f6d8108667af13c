#include "lanner/dataset/checks/class_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

std::vector<ClassRule> parse_class_map(std::string_view text) {
  std::vector<ClassRule> rules;
  std::vector<std::string> sides(1);
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && text[i] != ',') {
      if (text[i] == '=') {
        sides.emplace_back();
      } else {
        sides.back() += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
      }
      continue;
    }
    ClassRule rule{compose(trim(sides.front())), compose(trim(sides.back()))};
    const size_t count = std::exchange(sides, std::vector<std::string>(1)).size();
    if (count == 1 && rule.from.empty()) continue;
    const bool repeated = std::ranges::count(rules, rule.from, &ClassRule::from) > 0;
    if (count != 2 || rule.from.empty() || rule.to.empty() || repeated) {
      fail(Failure::usage, "bad-data-option",
           fmt::format("--class-map {} {}", repeated ? "has two rules for" : "cannot read the rule for",
                       shell_word(rule.from)),
           "write FROM=TO,FROM=TO with ids or names; put a backslash before a comma or = inside a name");
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

std::string class_map_option(const std::vector<ClassRule>& rules) {
  std::string text;
  const auto append = [&](std::string_view name, char separator) {
    for (const char letter : name) {
      if (letter == ',' || letter == '=' || letter == '\\') text += '\\';
      text += letter;
    }
    text += separator;
  };
  for (const ClassRule& rule : rules) {
    append(rule.from, '=');
    append(rule.to, ',');
  }
  if (!text.empty()) text.pop_back();
  return (text.starts_with('-') ? "--class-map=" : "--class-map ") + shell_word(text);
}

}  // namespace lanner
