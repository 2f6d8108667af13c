#include "lanner/dataset/side_names.h"

#include <array>
#include <map>
#include <span>

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// In lower case, with a space before and after each word: "LShoulder2" is " l shoulder 2 ".
std::string spaced_words(std::string_view name) {
  const auto is_in = [&](size_t i, char first, char last) {
    return i < name.size() && name[i] >= first && name[i] <= last;
  };
  std::string words = " ";
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_gap = contains(" _-.:/()", name.substr(i, 1));
    const bool starts_word = i > 0 && (is_in(i, '0', '9') != is_in(i - 1, '0', '9') ||
                                       (is_in(i, 'A', 'Z') && (is_in(i - 1, 'a', 'z') || is_in(i + 1, 'a', 'z'))));
    if ((is_gap || starts_word) && words.back() != ' ') words += ' ';
    if (!is_gap) words += name[i];
  }
  return fold(words.back() == ' ' ? words : words + ' ');
}

using Spelling = std::pair<std::string_view, std::string_view>;

/// The two-letter ones are for front, hind, rear, back, top and middle.
constexpr auto plain_sides = std::to_array<Spelling>({{"left", "right"},
                                                      {"左", "右"},
                                                      {" link", " recht"},
                                                      {"gauche", "droit"},
                                                      {"gauche", "droite"},
                                                      {"izquierd", "derech"},
                                                      {" l ", " r "},
                                                      {" lf ", " rf "},
                                                      {" lh ", " rh "},
                                                      {" lr ", " rr "},
                                                      {" lb ", " rb "},
                                                      {" lt ", " rt "},
                                                      {" lm ", " rm "},
                                                      {" fl ", " fr "},
                                                      {" hl ", " hr "},
                                                      {" rl ", " rr "},
                                                      {" bl ", " br "},
                                                      {" tl ", " tr "},
                                                      {" ml ", " mr "}});
/// As in lsho and rsho, but also in lock and rock.
constexpr auto doubtful_sides = std::to_array<Spelling>({{" l", " r"}, {"l ", "r "}});

/// What the right-hand twin of a left-hand name may be called, the likeliest first.
std::vector<std::string> right_hand_names(const std::string& words, std::span<const Spelling> spellings) {
  std::vector<std::string> names;
  if (contains(words, " left ")) {
    std::string& all_changed = names.emplace_back(" ");
    for (const std::string_view word : split_fields(words, " "))
      all_changed += std::string(word == "left" ? "right" : word == "right" ? "left" : word) + ' ';
  }
  for (const auto& [left, right] : spellings) {
    for (size_t at = words.find(left); at != std::string::npos; at = words.find(left, at + 1))
      names.push_back(std::string(words).replace(at, left.size(), right));
  }
  return names;
}

}  // namespace

SideNames side_names(const std::vector<std::string>& names) {
  std::map<std::string, int> unpaired;
  for (int i = 0; const std::string& name : names) unpaired.try_emplace(spaced_words(name), i++);
  SideNames sides;
  const auto pair_up = [&](std::span<const Spelling> spellings, bool takes_lone_letter) {
    for (auto own = unpaired.begin(); own != unpaired.end();) {
      auto twin = unpaired.end();
      if (takes_lone_letter || own->first != " l ") {
        for (const std::string& name : right_hand_names(own->first, spellings)) {
          if (twin == unpaired.end()) twin = unpaired.find(name);
        }
      }
      if (twin == unpaired.end()) {
        ++own;
        continue;
      }
      sides.pairs.emplace_back(own->second, twin->second);
      unpaired.erase(twin);
      own = unpaired.erase(own);
    }
  };
  pair_up(plain_sides, false);
  const size_t plain = sides.pairs.size();
  pair_up(doubtful_sides, true);
  // A doubtful spelling must be the rule among the names.
  if (sides.pairs.size() < 2 || 6 * sides.pairs.size() < names.size()) sides.pairs.resize(plain);
  for (const auto& [words, index] : unpaired)
    sides.has_lone_side |= contains(words, " left ") || contains(words, " right ");
  return sides;
}

}  // namespace lanner
