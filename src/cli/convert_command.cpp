#include <fmt/format.h>

#include "command.h"
#include "dataset_text.h"
#include "lanner/api/convert.h"
#include "lanner/api/options.h"
#include "render.h"

namespace lanner::cli {
namespace {

void run_convert(const OptionValues& arguments, Context& context) {
  const auto options = options_from<ConvertOptions>(arguments);
  const CheckReport report = convert(options, context.observer);
  context.document = dataset_json(report);
  context.document["to"] = options.to;
  context.document["out"] = options.out.string();
  context.text =
      fmt::format("{}\nwrote it as {} in {}\n", dataset_text(report), options.to, printable(options.out.native()));
}

}  // namespace

Command convert_command() {
  return {.name = "convert",
          .summary = "write the checked dataset in another format",
          .options = options_in(option_table<ConvertOptions>()),
          .run = run_convert,
          .blank_document = dataset_json({}),
          .examples = {"my-data --to coco --out my-data-coco"}};
}

}  // namespace lanner::cli
