#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "dataset_text.h"
#include "lanner/api/options.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "render.h"

namespace lanner::cli {
namespace {

void run_check(const OptionValues& arguments, Context& context) {
  const auto options = options_from<CheckOptions>(arguments);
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
  return {.name = "check",
          .summary = "find a dataset's format, and report its classes, splits and every problem",
          .options = options_in(option_table<CheckOptions>()),
          .run = run_check,
          .blank_document = dataset_json({}),
          .examples = {"my-data --report data.html", "my-data --class-map cat=pet,dog=pet --preview look"}};
}

}  // namespace lanner::cli
