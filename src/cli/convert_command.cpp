#include <fmt/format.h>

#include "command.h"
#include "data_options.h"
#include "dataset_text.h"
#include "lanner/api/convert.h"
#include "render.h"

namespace lanner::cli {
namespace {

void run_convert(const Arguments& arguments, Context& context) {
  const ConvertOptions options{.data = arguments.text("DATA"),
                               .load = read_data_options(arguments),
                               .to = arguments.text("--to"),
                               .out = arguments.text("--out")};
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
          .options = with_data_options(
              {{.name = "DATA", .help = "a folder, a data.yaml or a COCO JSON file", .required = true},
               {.name = "--to",
                .value_name = "FORMAT",
                .help = "the format to write",
                .required = true,
                .choices = {"coco", "yolo", "voc", "labelme"}},
               {.name = "--out", .value_name = "DIR", .help = "a new or empty folder", .required = true}}),
          .run = run_convert,
          .blank_document = dataset_json({}),
          .examples = {"my-data --to coco --out my-data-coco"}};
}

}  // namespace lanner::cli
