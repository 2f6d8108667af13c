#include "lanner/base/address.h"

#include <algorithm>

#include "lanner/base/files.h"

namespace lanner {
namespace {

bool is_made_of(std::string_view text, int (*is_kind)(int), std::string_view others = "") {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return is_kind(static_cast<unsigned char>(letter)) != 0 || others.find(letter) != std::string_view::npos;
  });
}

bool is_host_and_port(std::string_view text) {
  const bool is_ipv6 = text.starts_with('[');
  const size_t end = std::min(text.size(), is_ipv6 ? text.find(']') + 1 : text.find(':'));
  const std::string_view port = text.substr(end);
  return (is_ipv6 ? is_made_of(text.substr(0, end), ::isxdigit, "[]:.")
                  : is_made_of(text.substr(0, end), ::isalnum, ".-_")) &&
         (port.empty() || (port[0] == ':' && port.size() <= 6 && is_made_of(port.substr(1), ::isdigit)));
}

}  // namespace

std::string scheme_of(std::string_view text) {
  const size_t end = text.find("://");
  if (end == std::string_view::npos || !is_made_of(text.substr(0, end), ::isalnum, "+-")) return "";
  std::string scheme(text.substr(0, end));
  for (char& letter : scheme) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return scheme;
}

bool is_an_address(std::string_view text) {
  if (!scheme_of(text).empty()) return true;
  const auto has_in_order = [&](std::string_view first, char second) {
    return text.find(second, text.find(first)) != std::string_view::npos;
  };
  std::error_code absent;
  const bool lost_a_slash = text.find(":/") > 2 && text.find(":/") < text.find('/');
  return (lost_a_slash || has_in_order(":", '@') || has_in_order("?", '=')) && !fs::exists(text, absent);
}

std::string safe_name(std::string_view text) {
  if (!is_an_address(text)) return std::string(text);
  const std::string scheme = scheme_of(text);
  if (scheme.empty()) return "(an address)";
  text.remove_prefix(scheme.size() + 3);
  const size_t end = std::min(text.size(), text.find_first_of("/?#"));
  // With a later @, what looks like the host may be the start of a password that has a / in it.
  const bool is_in_doubt = text.find('@', end) != std::string_view::npos;
  std::string_view place = text.substr(0, end);
  place.remove_prefix(place.rfind('@') + 1);
  return scheme + "://" + std::string(!is_in_doubt && is_host_and_port(place) ? place : "...");
}

}  // namespace lanner
