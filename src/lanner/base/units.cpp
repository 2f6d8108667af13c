#include "lanner/base/units.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

namespace lanner {
namespace {

using Units = std::map<std::string, double, std::less<>>;

/// Consumes a number and the letters after it from the front of `text`.
std::optional<double> take_quantity(std::string_view& text, const Units& units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  std::string unit;
  for (; !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0; text.remove_prefix(1)) {
    if (text[0] != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  }
  const auto found = units.find(unit);
  if (found == units.end()) return std::nullopt;
  return number * found->second;
}

}  // namespace

std::optional<int64_t> parse_bytes(std::string_view text) {
  static const Units units = {{"", 1},       {"b", 1},        {"k", 0x1p10}, {"kib", 0x1p10}, {"kb", 1e3},
                              {"m", 0x1p20}, {"mib", 0x1p20}, {"mb", 1e6},   {"g", 0x1p30},   {"gib", 0x1p30},
                              {"gb", 1e9},   {"t", 0x1p40},   {"tb", 1e12},  {"tib", 0x1p40}};
  const auto bytes = take_quantity(text, units);
  if (!bytes || !text.empty() || *bytes >= 0x1p62) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<double> parse_seconds(std::string_view text) {
  static const Units units = {{"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  double total = 0;
  do {
    const auto part = take_quantity(text, units);
    if (!part) return std::nullopt;
    total += *part;
  } while (!text.empty());
  return total;
}

std::string format_bytes(int64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (bytes >= gibibyte) return fmt::format("{:.{}f} GiB", value / gibibyte, bytes < 2 * gibibyte ? 2 : 1);
  if (bytes >= mebibyte) return fmt::format("{:.0f} MiB", value / mebibyte);
  if (bytes >= kibibyte) return fmt::format("{:.0f} KiB", value / kibibyte);
  return count_of(bytes, "byte");
}

std::string format_seconds(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string format_count(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string count_of(int64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  if (!plural.empty()) return fmt::format("{} {}", format_count(count), plural);
  const bool hisses = noun.ends_with('s') || noun.ends_with('x') || noun.ends_with("ch") || noun.ends_with("sh");
  return fmt::format("{} {}{}", format_count(count), noun, hisses && !noun.ends_with("epoch") ? "es" : "s");
}

std::string capitalised(std::string_view words) {
  std::string text(words);
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace lanner
