#include "lanner/dataset/side_lists.h"

#include <fmt/format.h>

#include "lanner/dataset/input/text.h"

namespace lanner {

void write_side_list(const SideList& kind, const fs::path& folder, Json entries) {
  const std::string text = json_text({{"format_version", kind.version}, {kind.key, std::move(entries)}}, -1) + "\n";
  write_file(folder / fmt::format("{:.8}{}", sha256(text), kind.suffix), text);
}

void read_side_list(const SideList& kind, const fs::path& file, const std::function<void(const Json&)>& take) {
  try {
    const Json json = Json::parse(read_file(file));
    require_known_format(file, json.at("format_version").dump(), kind.version);
    for (const Json& entry : json.at(kind.key)) take(entry);
  } catch (const Json::exception& error) {
    fail(Failure::refused, kind.code, kind.message, kind.help, {.file = file, .excerpt = excerpt_of(error.what())});
  }
}

}  // namespace lanner
