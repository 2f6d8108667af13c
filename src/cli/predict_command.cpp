#include <fmt/format.h>

#include "command.h"
#include "lanner/api/predict.h"
#include "lanner/base/units.h"
#include "model_options.h"
#include "training_arguments.h"

namespace lanner::cli {
namespace {

void run_predict(const Arguments& arguments, Context& context) {
  const std::vector<std::string> inputs = arguments.list("PATH");
  PredictOptions options{.model = arguments.text("MODEL"),
                         .inputs = {inputs.begin(), inputs.end()},
                         .out = arguments.text("--out"),
                         .draw = !arguments.has("--no-pictures"),
                         .resources = resources_of(arguments),
                         .most_detections = most_detections_of(arguments),
                         .choices = model_choices_of(arguments)};
  options.threshold = arguments.number("--threshold").value_or(options.threshold);
  if (options.threshold < 0 || options.threshold > 1) {
    fail(Failure::usage, "bad-value", fmt::format("--threshold cannot be {}", options.threshold),
         "give a score from 0 to 1");
  }
  const PredictReport report = predict(options, context.observer);
  context.document = {
      {"images", report.images}, {"detections", report.detections}, {"predictions", report.predictions_file.string()}};
  context.text =
      fmt::format("{} in {}: {}{}\n", count_of(report.detections, "object"), count_of(report.images, "image"),
                  report.predictions_file.string(), options.draw ? ", with the pictures beside it" : "");
}

}  // namespace

Command predict_command() {
  return {.name = "predict",
          .summary = "find objects in images, and draw them",
          .options = with_resource_options(with_model_options(
              {{"MODEL", "", "a run folder, a weights file or an ONNX file", true},
               {.name = "PATH", .help = "images, or folders of them", .required = true, .repeated = true},
               {"--out", "DIR", "the folder for predictions.json and the pictures", true},
               {"--threshold", "X", "the least score to report; the default is 0.5"},
               {"--max-detections", "N", "in an image; the default is the model's, 100 or 300"},
               {"--no-pictures", "", "write only predictions.json"}})),
          .run = run_predict};
}

}  // namespace lanner::cli
