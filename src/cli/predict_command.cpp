#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "lanner/api/options.h"
#include "lanner/api/predict.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

void run_predict(const OptionValues& arguments, Context& context) {
  const auto options = options_from<PredictOptions>(arguments);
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
          .options = options_in(option_table<PredictOptions>()),
          .run = run_predict,
          .examples = {"run photos/ --out found", "run drive.mp4 --out found --every 30 --labels labelme",
                       "run survey.tif --out found --tile 1024"}};
}

}  // namespace lanner::cli
