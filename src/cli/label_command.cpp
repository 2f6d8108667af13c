// `lanner label`, which goes on until it is stopped.

#include <fmt/format.h>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

std::string progress_text(const LabelReport& report) {
  std::string text = fmt::format("{} of {} confirmed", format_count(report.confirmed),
                                 count_of(report.pictures, "picture is", "pictures are"));
  if (report.drafts > 0) text += fmt::format(", and {} unfinished", count_of(report.drafts, "is", "are"));
  if (report.suspects > 0) text += fmt::format("; the audit doubts {}", format_count(report.suspects));
  return text + ".";
}

void run_label(const OptionValues& arguments, Context& context) {
  auto options = options_from<LabelOptions>(arguments);
  options.program = fs::read_symlink("/proc/self/exe");
  const auto tell_ready = [&](const LabelReport& ready) {
    context.announce(
        fmt::format("{} Open this address in a browser:\n\n  {}\n\nEach change is saved at once. Ctrl-C stops.",
                    progress_text(ready), ready.address));
  };
  const LabelReport report = label(options, tell_ready, context.observer);
  context.document = {{"out", options.out.string()}, {"pictures", report.pictures}, {"confirmed", report.confirmed},
                      {"drafts", report.drafts},     {"suspects", report.suspects}, {"train", report.train_command}};
  context.text = fmt::format("\n{} The same command goes on from here.\n", progress_text(report));
  if (report.confirmed > 0) context.text += fmt::format("To train on them:\n  {}\n", report.train_command);
}

}  // namespace

Command label_command() {
  return {.name = "label",
          .summary = "label pictures in a browser, with drafts from a model that learns meanwhile",
          .options = options_in(option_table<LabelOptions>()),
          .run = run_label,
          .examples = {"photos --out my-data --classes cat,dog", "old-data audit --out mended"},
          .runs_until_stopped = [](const OptionValues& /*arguments*/) { return true; }};
}

}  // namespace lanner::cli
