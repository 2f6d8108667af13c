#include "lanner/dataset/load_options.h"

#include "lanner/base/diagnostic.h"
#include "lanner/base/options.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

std::vector<ClassRule> class_rules_of(const LoadOptions& options) {
  const auto refuse = [](const std::string& cause) {
    fail(Failure::usage, "bad-data-option", "--class-map " + cause,
         "write FROM=TO,FROM=TO with ids or names; put a backslash before a comma or = inside a name");
  };
  std::vector<ClassRule> rules;
  for (const auto& [from, to] : options.class_rules) {
    ClassRule rule{compose(trim(from)), compose(trim(to))};
    if (rule.from.empty() || rule.to.empty()) refuse("cannot read the rule for " + shell_word(rule.from));
    if (std::ranges::count(rules, rule.from, &ClassRule::from) > 0)
      refuse("has two rules for " + shell_word(rule.from));
    rules.push_back(std::move(rule));
  }
  return rules;
}

std::string class_map_option(const std::vector<ClassRule>& rules) {
  OptionMap pairs;
  for (const auto& [from, to] : rules) pairs.emplace_back(from, to);
  const std::string text = text_of(pairs);
  return (text.starts_with('-') ? "--class-map=" : "--class-map ") + shell_word(text);
}

}  // namespace lanner
