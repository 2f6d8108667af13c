#include <fmt/format.h>

#include "command.h"
#include "diagnostic_table.h"
#include "lanner/base/typos.h"

namespace lanner::cli {
namespace {

void run_explain(const OptionValues& arguments, Context& context) {
  const std::string wanted = arguments.contains("CODE") ? text_of(arguments.at("CODE")) : "";
  std::vector<std::string> codes;
  for (const auto& [title, rows] : diagnostic_table()) {
    for (const auto& [code, outcome, meaning, remedy] : rows) {
      if (codes.emplace_back(code) != wanted && !wanted.empty()) continue;
      context.document["codes"].push_back(
          {{"code", code}, {"group", title}, {"outcome", outcome}, {"meaning", meaning}, {"remedy", remedy}});
      context.text += fmt::format("{} ({}): {}\n", code, outcome, meaning);
      if (!remedy.empty()) context.text += fmt::format("  help: {}\n", remedy);
    }
  }
  if (context.text.empty()) {
    fail(Failure::usage, "bad-value", fmt::format("there is no code \"{}\"", wanted),
         typo_hint(wanted, codes) + "`lanner explain` lists them all");
  }
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "say what the code of an error or a warning means",
          .options = {{.name = "CODE", .help = "as it stands in a message's brackets", .usual = "all of them"}},
          .run = run_explain,
          .examples = {"class-out-of-range"}};
}

}  // namespace lanner::cli
