#include "lanner/base/stand_ins.h"

#include <map>
#include <mutex>

namespace lanner {
namespace {

std::mutex originals_mutex;
std::map<std::string, std::string, std::less<>> originals;  ///< by the path of the copy

}  // namespace

void add_stand_in(const fs::path& copy, const fs::path& original) {
  std::string known_as = with_original_paths(original.string());
  const std::scoped_lock lock(originals_mutex);
  originals[copy] = std::move(known_as);
}

std::string with_original_paths(std::string text) {
  const std::scoped_lock lock(originals_mutex);
  for (size_t at = 0; !originals.empty() && at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const auto entry = std::make_reverse_iterator(originals.upper_bound(rest));
    if (entry == originals.rend() || !rest.starts_with(entry->first)) continue;
    text.replace(at, entry->first.size(), entry->second);
    at += entry->second.size();
  }
  return text;
}

Diagnostic with_original_paths(Diagnostic diagnostic) {
  const auto change = [](std::string& text) { text = with_original_paths(std::move(text)); };
  change(diagnostic.message);
  change(diagnostic.help);
  for (Place& place : diagnostic.examples) {
    change(place.file);
    change(place.excerpt);
  }
  return diagnostic;
}

}  // namespace lanner
