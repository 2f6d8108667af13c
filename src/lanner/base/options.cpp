#include "lanner/base/options.h"

#include <fmt/ranges.h>

#include <ranges>

#include "lanner/base/diagnostic.h"
#include "lanner/base/peer_words.h"
#include "lanner/base/typos.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

std::string escaped(std::string_view name) {
  std::string text;
  for (const char letter : name) {
    if (letter == ',' || letter == '=' || letter == '\\') text += '\\';
    text += letter;
  }
  return text;
}

void add_pairs(std::string_view text, OptionMap& pairs) {
  std::vector<std::string> sides(1);
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || text[i] == ',') {
      const bool is_blank = sides.size() == 1 && sides[0].find_first_not_of(" \t\r\n") == std::string::npos;
      if (!is_blank && sides.size() != 2)
        throw std::invalid_argument("FROM=TO,FROM=TO, with a backslash before a comma or = inside a name");
      if (!is_blank) pairs.emplace_back(sides[0], sides[1]);
      sides.assign(1, "");
    } else if (text[i] == '=') {
      sides.emplace_back();
    } else {
      sides.back() += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
    }
  }
}

}  // namespace

Json option_json(const Option& option) {
  constexpr std::array type_names{"text", "flag",  "integer", "number", "amount", "keyword",
                                  "path", "paths", "list",    "names",  "map",    "scores"};
  return {{"name", option.name},
          {"value", option.value_name},
          {"help", option.help},
          {"type", is_flag(option) ? "flag" : type_names.at(static_cast<size_t>(option.type))},
          {"default", option.usual},
          {"required", option.required},
          {"values", option.choices.empty() ? option.suggestions : option.choices},
          {"group", option.group}};
}

std::string text_of(const OptionValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* list = std::get_if<OptionList>(&value)) return fmt::format("{}", fmt::join(*list, ","));
  OptionList rules;
  for (const auto& [from, to] : std::get<OptionMap>(value)) rules.push_back(escaped(from) + "=" + escaped(to));
  return text_of(rules);
}

bool flag_in(const OptionValue& value) {
  const std::vector<std::string> names{"false", "true", "off", "on", "no", "yes", "0", "1"};
  const auto found = std::ranges::find(names, text_of(value));
  if (found == names.end()) throw std::invalid_argument("true or false, or on or off");
  return (found - names.begin()) % 2 == 1;
}

int64_t integer_in(const OptionValue& value, int64_t low, int64_t high) {
  return required(number_between(text_of(value), low, high),
                  fmt::format("a whole number from {} to {}", low, format_count(high)));
}

double number_in(const OptionValue& value, double low, double high, const std::string& form) {
  return required(number_between(text_of(value), low, high), form);
}

int64_t bytes_in(const OptionValue& value) {
  const auto bytes = parse_bytes(text_of(value));
  return required(bytes > 0 ? bytes : std::nullopt, "a size such as 3GiB or 800MiB");
}

double seconds_in(const OptionValue& value) {
  const auto seconds = parse_seconds(text_of(value));
  return required(seconds > 0.0 ? seconds : std::nullopt, "a time such as 90s, 10m or 2h");
}

size_t choice_in(const OptionValue& value, const std::vector<std::string>& names) {
  const std::string text = text_of(value);
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  const std::string likely = likely_name(text, names);
  throw std::invalid_argument(
      fmt::format("one of {}{}", fmt::join(names, ", "),
                  likely.empty() ? "" : fmt::format("; the nearest to \"{}\" is {}", text, likely)));
}

OptionList items_in(const OptionValue& value) {
  const auto* list = std::get_if<OptionList>(&value);
  return list != nullptr ? *list : OptionList{text_of(value)};
}

OptionList keywords_in(const OptionValue& value) {
  OptionList keywords;
  for (const std::string& item : items_in(value)) {
    for (const auto part : std::views::split(item, ',')) {
      std::string keyword(part.begin(), part.end());
      std::erase(keyword, ' ');
      if (!keyword.empty() && keyword != "none") keywords.push_back(keyword);
    }
  }
  return keywords;
}

OptionMap pairs_in(const OptionValue& value) {
  if (const auto* map = std::get_if<OptionMap>(&value)) return *map;
  OptionMap pairs;
  for (const std::string& item : items_in(value)) add_pairs(item, pairs);
  return pairs;
}

OptionList names_in(std::string_view text) {
  OptionList names(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      names.emplace_back();
    } else {
      const bool escapes = text[i] == '\\' && text.find_first_of(",=\\", i + 1) == i + 1;
      names.back() += text[escapes ? ++i : i];
    }
  }
  return names;
}

OptionMap scores_in(const OptionValue& value) {
  if (const auto* map = std::get_if<OptionMap>(&value)) return *map;
  OptionMap pairs;
  std::string start;  // of a name with commas
  for (const std::string& part : names_in(text_of(value))) {
    if (const size_t sign = part.rfind('='); sign != std::string::npos) {
      pairs.emplace_back(std::exchange(start, {}) + part.substr(0, sign), part.substr(sign + 1));
    } else if (part.find_first_not_of(" \t\r\n") != std::string::npos) {
      start += part + ',';
    }
  }
  if (!start.empty()) throw std::invalid_argument("CLASS=SCORE,CLASS=SCORE");
  return pairs;
}

void read_option(const Option& option, const OptionValue& value, const fs::path& file,
                 const std::function<void()>& read) {
  try {
    read();
  } catch (const std::invalid_argument& form) {
    fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", option.name, text_of(value)),
         fmt::format("give {}", form.what()),
         {.file = file, .record = option.name.substr(2), .excerpt = text_of(value)});
  }
}

void refuse_unknown_key(const std::string& name, const std::vector<Option>& options, const fs::path& file) {
  std::vector<std::string> keys;
  for (const Option& option : options) keys.push_back(option.name.substr(2));
  const std::string key = name.substr(2);
  std::string help(advice_on_peer_option("train", key));
  if (const std::string likely = likely_name(key, keys); help.empty() && !likely.empty())
    help = fmt::format("did you mean \"{}\"?", likely);
  fail(Failure::usage, "unknown-option", fmt::format("{} has the unknown key \"{}\"", file.string(), key),
       help.empty() ? "its keys are the options of `lanner train`, without their dashes" : help,
       {.file = file, .record = key});
}

}  // namespace lanner
