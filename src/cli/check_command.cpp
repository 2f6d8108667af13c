#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "data_options.h"
#include "dataset_text.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "render.h"

namespace lanner::cli {
namespace {

/// The long side of "640" or "800x1333".
int long_side_of(const std::string& size) {
  const auto sides = split_fields(size, "xX");
  const int64_t side = sides.size() == 1 || sides.size() == 2 ? parse_integer(sides.back()).value_or(0) : 0;
  if (side < 1 || side > 100'000 || !parse_integer(sides.front())) {
    fail(Failure::usage, "bad-data-option", fmt::format("--size cannot be {}", shell_word(size)),
         "give a size such as 640 or 800x1333");
  }
  return static_cast<int>(side);
}

void run_check(const Arguments& arguments, Context& context) {
  CheckOptions options{.data = arguments.text("DATA"),
                       .load = read_data_options(arguments),
                       .preview = arguments.text("--preview"),
                       .report = arguments.text("--report")};
  options.load.labels_only = arguments.has("--labels-only");
  options.load.threads = static_cast<int>(std::clamp<int64_t>(arguments.integer("--threads").value_or(0), 0, 256));
  if (arguments.has("--size")) options.long_side = long_side_of(arguments.text("--size"));

  const CheckReport report = check(options, context.observer);
  context.document = dataset_json(report);
  context.text = dataset_text(report);
  if (!options.preview.empty()) {
    context.document["previews"] = std::vector<std::string>(report.previews.begin(), report.previews.end());
    context.text += fmt::format("\ndrew {} in {}\n", count_of(std::ssize(report.previews), "preview"),
                                printable(options.preview.native()));
  }
  if (!options.report.empty()) context.text += fmt::format("\nreport: {}\n", printable(options.report.native()));
  if (!report.errors.empty()) throw Error(Failure::refused, report.errors);
  context.text +=
      options.load.labels_only ? "\nthe labels pass; the images were not looked at\n" : "\nready to train\n";
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "find a dataset's format, and report its classes, splits and every problem",
      .options = with_data_options(
          {{.name = "DATA", .help = "a folder, a data.yaml or a COCO JSON file", .required = true},
           {.name = "--preview", .value_name = "DIR", .help = "draw the labels on a sample and on flagged images"},
           {"--report", "FILE.html", "write the findings, with pictures, as a web page"},
           {.name = "--size",
            .value_name = "SIZE",
            .help = "the training size, to find objects too small for it (default: 640)"},
           {.name = "--labels-only", .help = "check the labels without looking for their images"},
           {.name = "--threads", .value_name = "N", .help = "images to decode at once (default: one for each core)"}}),
      .run = run_check,
      .blank_document = dataset_json({}),
      .examples = {"my-data --report data.html", "my-data --class-map cat=pet,dog=pet --preview look"}};
}

}  // namespace lanner::cli
