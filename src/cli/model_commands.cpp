#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "command.h"
#include "console.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/export.h"
#include "lanner/api/models.h"
#include "lanner/api/options.h"
#include "lanner/api/predict.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/metrics/coco.h"
#include "lanner/metrics/summary.h"

namespace lanner::cli {
namespace {

/// The twelve figures, each with its meaning.
std::string metrics_table(const Metrics& metrics) {
  constexpr std::array<std::string_view, Metrics::names.size()> meanings = {
      "average precision over IoU 0.50 to 0.95",
      "at IoU 0.50",
      "at IoU 0.75",
      "small objects, up to 32x32 pixels",
      "medium objects",
      "large objects, from 96x96 pixels",
      "average recall with 1 detection of a class in an image",
      "with 10",
      "with 100",
      "small objects",
      "medium objects",
      "large objects"};
  std::vector<Row> rows;
  for (size_t i = 0; i < meanings.size(); ++i) {
    const Metric& value = metrics.values[i];
    rows.push_back(
        {std::string(Metrics::names[i]), value ? format_metric(value) : "n/a, 0 objects", std::string(meanings[i])});
  }
  if (metrics.raised_cap_ap) {
    rows.push_back({fmt::format("AP@{}", metrics.raised_cap), format_metric(metrics.raised_cap_ap),
                    fmt::format("AP with {} detections in place of {}", format_count(metrics.raised_cap),
                                standard_detection_cap)});
  }
  return format_table(rows, "l");
}

/// One row for each class.
std::string class_table(const Metrics& metrics, const std::vector<std::string>& class_names) {
  std::vector<Row> rows = {{"class", "objects", "AP", "AP50", "AP75"}};
  for (size_t i = 0; i < metrics.classes.size(); ++i) {
    const ClassMetrics& row = metrics.classes[i];
    rows.push_back({class_names.at(i), format_count(row.objects), format_metric(row.ap), format_metric(row.ap50),
                    format_metric(row.ap75)});
  }
  return format_table(rows);
}

void show(const ResultsReport& report, Context& context) {
  const Evaluation& evaluation = report.evaluation;
  context.document["images"] = report.images;
  context.document["metrics"] = metrics_json(evaluation);
  context.document["details"] = details_json(evaluation, report.class_names);
  context.text =
      fmt::format("{}, {}, {}\n", count_of(report.images, "image"), count_of(evaluation.main().objects, "object"),
                  count_of(evaluation.main().detections, "detection"));
  for (const auto& [kind, metrics] : evaluation.kinds()) {
    if (evaluation.masks) context.text += kind == "segm" ? "\nMasks\n" : "\nBoxes\n";
    context.text += fmt::format("\n{}\n{}", class_table(*metrics, report.class_names), metrics_table(*metrics));
  }
  if (const auto& mistakes = evaluation.mistakes; mistakes && mistakes->threshold) {
    context.text += fmt::format("\nthe best score threshold here is {:.2f}, with precision {:.3f} and recall {:.3f}\n",
                                *mistakes->threshold, mistakes->precision(), mistakes->recall());
  }
}

void run_eval(const OptionValues& arguments, Context& context) {
  const bool of_files =
      arguments.contains("--truth") && arguments.contains("--results") && !arguments.contains("MODEL");
  const bool of_model =
      arguments.contains("DATA") && !arguments.contains("--truth") && !arguments.contains("--results");
  if (!of_files && !of_model) {
    fail(Failure::usage, "missing-argument", "eval takes a model and a dataset, or two COCO files",
         "give MODEL DATA, or --truth GT.json --results DT.json");
  }
  auto options = options_from<EvalCommandOptions>(arguments);
  const fs::path page = options.of_files.report = options.of_model.report;
  const ResultsReport report =
      of_files ? evaluate_results(options.of_files, context.observer) : evaluate(options.of_model, context.observer);
  if (options.of_files.iou_type == IouType::segm && !report.evaluation.masks) {
    fail(Failure::usage, "bad-value", "the model gives no masks, or the split has none", "leave --iou-type out");
  }
  show(report, context);
  if (!page.empty()) context.text += fmt::format("\nreport: {}\n", page.string());
}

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

void run_models(const OptionValues& /*arguments*/, Context& context) {
  std::vector<Row> rows{{"model", "parameters", "size", "starting weights", "their licence", ""}};
  for (const auto& [entry, parameters, cached] : list_models()) {
    const ModelSpec& spec = *find_spec(entry->name);
    const PublishedWeights none;
    const PublishedWeights& plainest = spec.weights.empty() ? none : spec.weights.back();
    const PublishedWeights* coco = spec.find_weights("coco");
    context.document["models"].push_back({{"name", spec.name},
                                          {"summary", spec.summary},
                                          {"parameters", parameters},
                                          {"size", to_string(spec.size)},
                                          {"weights", plainest.origin},
                                          {"licence", plainest.licence},
                                          {"cached", cached},
                                          {"masks", has_masks(spec.task)},
                                          {"coco_weights", coco != nullptr ? coco->file.name : ""}});
    const auto source_of = [](const PublishedWeights& weights) {
      return fmt::format("{}: {}", weights.title, weights.origin);
    };
    rows.push_back({spec.name, fmt::format("{:.1f} M", static_cast<double>(parameters) / 1e6), to_string(spec.size),
                    spec.weights.empty() ? "none" : source_of(plainest), std::string(plainest.licence), spec.summary});
    for (const PublishedWeights& weights : spec.weights) {
      if (&weights != &plainest) rows.push_back({"", "", "", source_of(weights), std::string(weights.licence), ""});
    }
  }
  context.text = format_table(rows, "lrl");
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "give COCO metrics and a table of classes",
          .options = options_in(option_table<EvalCommandOptions>()),
          .run = run_eval,
          .examples = {"run my-data --split test --report test.html", "--truth truth.json --results detections.json"}};
}

Command predict_command() {
  return {.name = "predict",
          .summary = "find objects in images and videos, and draw them",
          .options = options_in(option_table<PredictOptions>()),
          .run = run_predict,
          .examples = {"run photos/ --out found", "run drive.mp4 --out found --every 30 --labels labelme",
                       "run survey.tif --out found --tile 1024"}};
}

Command export_command() {
  return {.name = "export",
          .summary = "write a model as ONNX, and verify it",
          .options = options_in(option_table<ExportOptions>()),
          .run = run_export,
          .examples = {"run --out model.onnx", "run --out teabox.onnx --profile epd"}};
}

Command models_command() {
  return {.name = "models",
          .summary = "list the models and their starting weights",
          .run = run_models,
          .examples = {"--json"}};
}

}  // namespace lanner::cli
