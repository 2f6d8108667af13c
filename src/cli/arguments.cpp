#include "arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "lanner/base/diagnostic.h"
#include "lanner/base/nearest.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

template <typename T>
std::optional<T> read(const Arguments& arguments, std::string_view name, std::optional<T> (*parse)(std::string_view),
                      std::string_view form) {
  if (!arguments.has(name)) return std::nullopt;
  const std::string text = arguments.text(name);
  if (const auto value = parse(text)) return value;
  fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", name, text), fmt::format("give {}", form));
}

}  // namespace

std::vector<std::string> Arguments::list(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::vector<std::string>() : found->second;
}

std::string Arguments::text(std::string_view name, std::string_view fallback) const {
  const auto given = list(name);
  return given.empty() ? std::string(fallback) : given.back();
}

std::optional<int64_t> Arguments::integer(std::string_view name) const {
  return read(*this, name, parse_number<int64_t>, "a whole number, such as 8");
}

std::optional<double> Arguments::number(std::string_view name) const {
  return read(*this, name, parse_number<double>, "a number, such as 0.25 or 1e-4");
}

std::optional<int64_t> Arguments::bytes(std::string_view name) const {
  return read(*this, name, parse_bytes, "a size, such as 3GiB or 800MB");
}

std::optional<double> Arguments::seconds(std::string_view name) const {
  return read(*this, name, parse_seconds, "a duration with its unit, such as 90s, 10m or 1h30m");
}

void check_arguments(const Arguments& arguments, const std::vector<Option>& options, std::string_view command) {
  for (const Option& option : options) {
    if (option.required && arguments.text(option.name).empty()) {
      fail(Failure::usage, "missing-argument",
           fmt::format("lanner {} needs {}{}{}: {}", command, option.name, option.value_name.empty() ? "" : " ",
                       option.value_name, option.help),
           fmt::format("see lanner {} --help", command));
    }
    for (const std::string& value : arguments.list(option.name)) {
      if (option.choices.empty() || std::ranges::count(option.choices, value) > 0) continue;
      fail(Failure::usage, "bad-value", fmt::format("{} cannot be \"{}\"", option.name, value),
           fmt::format("the nearest is {}; the choices are {}", nearest_name(value, option.choices),
                       fmt::join(option.choices, ", ")));
    }
  }
}

}  // namespace lanner::cli
