#include <fmt/format.h>

#include "command.h"
#include "lanner/api/export.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "model_options.h"
#include "training_arguments.h"

namespace lanner::cli {
namespace {

Size parse_canvas(const std::string& text) {
  const auto fields = split_fields(text, "x");
  const auto side = [&](size_t index) {
    const int64_t pixels = fields.size() == 2 ? parse_integer(fields[index]).value_or(0) : 0;
    if (pixels < SizeRule::smallest_side || pixels > SizeRule::largest_side || pixels % 32 != 0) {
      fail(Failure::usage, "bad-value", fmt::format("--canvas cannot be \"{}\"", text),
           "give a width and a height, as in 640x480, each a multiple of 32 up to 8192");
    }
    return static_cast<int>(pixels);
  };
  return {side(0), side(1)};
}

ExportForm form_of(const Arguments& arguments) {
  const bool raw = arguments.has("--raw");
  const bool for_epd = arguments.text("--profile") == "epd";
  if (raw ? for_epd || arguments.has("--max-detections") : arguments.has("--canvas")) {
    fail(Failure::usage, "bad-value", "--canvas goes with --raw, and --profile epd and --max-detections go without it",
         "leave one of them out");
  }
  return {raw       ? Profile::raw
          : for_epd ? Profile::epd
                    : Profile::standard,
          arguments.has("--canvas") ? parse_canvas(arguments.text("--canvas")) : Size(), most_detections_of(arguments)};
}

void run_export(const Arguments& arguments, Context& context) {
  const std::vector<std::string> images = arguments.list("--images");
  const ExportReport report = export_model({.model = arguments.text("MODEL"),
                                            .out = arguments.text("--out"),
                                            .form = form_of(arguments),
                                            .images = {images.begin(), images.end()},
                                            .choices = model_choices_of(arguments),
                                            .threads = resources_of(arguments).threads},
                                           context.observer);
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
          .options = with_model_options({{"MODEL", "", "a run folder or a weights file", true},
                                         {"--out", "FILE.onnx", "the file to write", true},
                                         {.name = "--profile",
                                          .value_name = "NAME",
                                          .help = "epd is for easy_perception_deployment",
                                          .choices = {"standard", "epd"}},
                                         {"--raw", "", "the network alone, with a float input of one size and no NMS"},
                                         {"--canvas", "WxH", "that size; the default suits the first image"},
                                         {.name = "--images",
                                          .value_name = "PATH",
                                          .help = "to verify on; the default is the run's validation images",
                                          .repeated = true},
                                         {"--max-detections", "N", "in an image; with fewer, a mask model is faster"},
                                         {"--threads", "N", "threads for computing"}}),
          .run = run_export,
          .examples = {"run --out model.onnx", "run --out teabox.onnx --profile epd"}};
}

}  // namespace lanner::cli
