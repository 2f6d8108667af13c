#include <fmt/format.h>

#include "command.h"
#include "lanner/api/export.h"
#include "lanner/api/options.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"

namespace lanner::cli {
namespace {

void run_export(const OptionValues& arguments, Context& context) {
  const ExportReport report = export_model(export_options_from(arguments), context.observer);
  const std::string_view profile = profile_names.at(static_cast<size_t>(report.form.profile));
  const Agreement& agreement = report.agreement;
  context.document = {{"file", report.file.string()},
                      {"bytes", report.bytes},
                      {"profile", profile},
                      {"classes", report.classes},
                      {"verification",
                       {{"images", agreement.images},
                        {"detections", agreement.detections},
                        {"unmatched", agreement.unmatched},
                        {"box_gap", agreement.box_gap},
                        {"score_gap", agreement.score_gap},
                        {"mask_gap", agreement.mask_gap}}}};
  context.text = fmt::format("{}: {}, {} profile", report.file.string(), format_bytes(report.bytes), profile);
  if (const Size canvas = report.form.canvas; report.form.profile == Profile::raw) {
    context.document["canvas"] = {canvas.width, canvas.height};
    context.text += fmt::format(", {} wide and {} high", canvas.width, canvas.height);
  }
  if (!report.labels_file.empty()) {
    context.document["labels"] = report.labels_file.string();
    context.text += fmt::format(", with the label list {}", report.labels_file.string());
  }
  context.text += fmt::format("\nverified in ONNX Runtime on {}: boxes within {:.2g} pixels, scores within {:.2g}{}\n",
                              count_of(agreement.images, "image"), agreement.box_gap, agreement.score_gap,
                              agreement.mask_gap > 0 ? fmt::format(", masks within {:.2g}", agreement.mask_gap) : "");
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "write a model as ONNX, and verify it",
          .options = options_in(option_table<ExportOptions>()),
          .run = run_export,
          .examples = {"run --out model.onnx", "run --out teabox.onnx --profile epd"}};
}

}  // namespace lanner::cli
