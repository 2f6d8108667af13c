#include "lanner/base/typos.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace lanner {
namespace {

constexpr size_t longest_compared = 256;

int plain_letter(unsigned char letter) { return letter == '_' ? '-' : std::tolower(letter); }

bool same_letter(char a, char b) { return plain_letter(a) == plain_letter(b); }

std::string_view without_dashes(std::string_view name) {
  return name.substr(std::min(name.size(), name.find_first_not_of('-')));
}

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  a = a.substr(0, longest_compared);
  b = b.substr(0, longest_compared);
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string likely_name(std::string_view typed, const std::vector<std::string>& names) {
  typed = without_dashes(typed);
  // Short words are all near each other, so they may have fewer slips.
  const size_t slips_allowed = typed.size() < 3 ? 0 : typed.size() < 8 ? 1 : 2;
  std::string likeliest;
  size_t fewest = SIZE_MAX;
  for (const std::string& name : names) {
    const std::string_view bare = without_dashes(name);
    const size_t edits = edit_distance(typed, bare);
    const bool is_cut_short = typed.size() >= 3 && edit_distance(typed, bare.substr(0, typed.size())) == 0;
    if (edits >= fewest || (edits > slips_allowed && !is_cut_short)) continue;
    fewest = edits;
    likeliest = name;
  }
  return likeliest;
}

std::string typo_hint(std::string_view typed, const std::vector<std::string>& names) {
  const std::string name = likely_name(typed, names);
  return name.empty() ? "" : "the nearest is " + name + "; ";
}

}  // namespace lanner
