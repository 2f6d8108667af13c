#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "lanner/api/predict.h"
#include "lanner/base/units.h"
#include "model_options.h"
#include "training_arguments.h"

namespace lanner::cli {
namespace {

int small_integer(const Arguments& arguments, std::string_view name, int fallback) {
  return static_cast<int>(std::clamp<int64_t>(arguments.integer(name).value_or(fallback), INT32_MIN, INT32_MAX));
}

void run_predict(const Arguments& arguments, Context& context) {
  const std::vector<std::string> inputs = arguments.list("PATH");
  PredictOptions options{.model = arguments.text("MODEL"),
                         .inputs = {inputs.begin(), inputs.end()},
                         .out = arguments.text("--out"),
                         .draw = !arguments.has("--no-pictures"),
                         .resources = resources_of(arguments),
                         .most_detections = most_detections_of(arguments),
                         .choices = model_choices_of(arguments),
                         .tile = small_integer(arguments, "--tile", 0),
                         .frame_step = small_integer(arguments, "--every", 1),
                         .labels = arguments.text("--labels")};
  options.threshold = arguments.number("--threshold").value_or(options.threshold);
  if (arguments.has("--threshold") && options.threshold < 0)
    fail(Failure::usage, "bad-value", fmt::format("--threshold cannot be {}", options.threshold),
         "give a score from 0 to 1");
  const PredictReport report = predict(options, context.observer);
  context.document = {{"images", report.images},
                      {"detections", report.detections},
                      {"predictions", report.predictions_file.string()},
                      {"threshold", report.threshold}};
  context.text = fmt::format("{} in {}, with scores from {:.2f}: {}{}\n", count_of(report.detections, "object"),
                             count_of(report.images, "image"), report.threshold, report.predictions_file.string(),
                             options.draw ? ", with the pictures beside it" : "");
  if (options.labels.empty()) return;
  context.document["labels"] = report.labels_folder.string();
  context.text += fmt::format("labels to correct: {}\n", report.labels_folder.string());
}

}  // namespace

Command predict_command() {
  return {.name = "predict",
          .summary = "find objects in images and videos, and draw them",
          .options = with_resource_options(with_model_options(
              {{"MODEL", "", "a run folder, a weights file or an ONNX file", true},
               {.name = "PATH", .help = "images and videos, or folders of them", .required = true, .repeated = true},
               {"--out", "DIR", "the folder for predictions.json and the pictures", true},
               {"--threshold", "X", "the least score to report; the default is the model's own, or else 0.5"},
               {"--max-detections", "N", "in an image; the default is the model's, 100 or 300"},
               {"--tile", "SIDE", "also look at larger images in overlapping squares of this many pixels"},
               {"--every", "N", "look at every Nth frame of a video"},
               {.name = "--labels",
                .value_name = "FORMAT",
                .help = "also write a dataset to correct and train on",
                .choices = {"coco", "yolo", "voc", "labelme"}},
               {"--no-pictures", "", "write no drawn copies"}})),
          .run = run_predict,
          .examples = {"run photos/ --out found", "run drive.mp4 --out found --every 30 --labels labelme",
                       "run survey.tif --out found --tile 1024"}};
}

}  // namespace lanner::cli
