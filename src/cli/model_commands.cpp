#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "command.h"
#include "command_options.h"
#include "console.h"
#include "lanner/api/evaluate.h"
#include "lanner/api/export.h"
#include "lanner/api/models.h"
#include "lanner/api/predict.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/metrics/coco.h"
#include "lanner/metrics/deviations.h"
#include "lanner/metrics/summary.h"

namespace lanner::cli {
namespace {

/// COCO's figures, each with its meaning.
std::string metrics_table(const Metrics& metrics) {
  const bool of_points = metrics.cap == keypoint_detection_cap;
  const std::string overlap = of_points ? "OKS" : "IoU";
  const std::map<std::string_view, std::string> meanings{
      {"AP", "average precision over " + overlap + " 0.50 to 0.95"},
      {"AP50", "at " + overlap + " 0.50"},
      {"AP75", "at " + overlap + " 0.75"},
      {"APs", "small objects, up to 32x32 pixels"},
      {"APm", "medium objects"},
      {"APl", "large objects, from 96x96 pixels"},
      {"AR1", "average recall with 1 detection of a class in an image"},
      {"AR10", "with 10"},
      {"AR100", "with 100"},
      {"AR", "with 20"},
      {"AR50", "at OKS 0.50"},
      {"AR75", "at OKS 0.75"},
      {"ARs", "small objects"},
      {"ARm", "medium objects"},
      {"ARl", "large objects"}};
  std::vector<Row> rows;
  for (const auto& [name, value] : named_figures(metrics)) {
    if (of_points && is_one_of(name, {"APs", "AR100", "ARs"})) continue;
    rows.push_back({std::string(name), value ? format_metric(value) : "n/a, 0 objects", meanings.at(name)});
  }
  if (metrics.raised_cap_ap) {
    rows.push_back(
        {fmt::format("AP@{}", metrics.raised_cap), format_metric(metrics.raised_cap_ap),
         fmt::format("AP with {} detections in place of {}", format_count(metrics.raised_cap), metrics.cap)});
  }
  return format_table(rows, "l");
}

/// One row for each class. `mistakes` may be null.
std::string class_table(const Metrics& metrics, const std::vector<std::string>& class_names, const Mistakes* mistakes) {
  std::vector<Row> rows = {{"class", "objects", "AP", "AP50", "AP75"}};
  if (mistakes != nullptr) rows[0].insert(rows[0].end(), {"threshold", "precision", "recall", "best threshold"});
  for (size_t i = 0; i < metrics.classes.size(); ++i) {
    const ClassMetrics& own = metrics.classes[i];
    Row& row = rows.emplace_back(Row{class_names.at(i), format_count(own.objects), format_metric(own.ap),
                                     format_metric(own.ap50), format_metric(own.ap75)});
    if (mistakes == nullptr) continue;
    const ClassPoint& point = mistakes->classes.at(i);
    row.insert(row.end(),
               {fmt::format("{:.2f}", point.threshold), format_metric(point.precision()), format_metric(point.recall()),
                fmt::format("{:.2f}", point.best_threshold.value_or(point.threshold))});
  }
  const std::string unjudged = printable(unjudged_text(metrics, class_names));
  return format_table(rows) + (unjudged.empty() ? "" : unjudged + "\n");
}

Json per_image_json(const ResultsReport& report) {
  Json rows = Json::array();
  for (size_t image = 0; image < report.files.size(); ++image) {
    Mistakes own;
    std::ranges::copy(report.evaluation.mistakes.value().counts_by_image.at(image), own.counts.begin());
    Json row{{"file", report.files[image]}, {"objects", own.objects()}, {"detections", own.detections()}};
    for (size_t fate = 0; fate < fate_names.size(); ++fate) row[std::string(fate_names.at(fate))] = own.counts.at(fate);
    rows.push_back(std::move(row));
  }
  return rows;
}

void show(const ResultsReport& report, Context& context) {
  const Evaluation& evaluation = report.evaluation;
  context.document["images"] = report.images;
  context.document["metrics"] = metrics_json(evaluation);
  context.document["reported"] = reported_json(evaluation);
  context.document["details"] = details_json(evaluation, report.class_names);
  if (!report.files.empty()) context.document["per_image"] = per_image_json(report);
  context.text = fmt::format("{}, {}, {}\n", count_of(report.images, "image"),
                             count_of(evaluation.by_shape.begin()->second.objects, "object"),
                             count_of(evaluation.main().detections, "detection"));
  for (const auto& [shape, metrics] : evaluation.by_shape) {
    if (&evaluation.main_shape() != &box_shape()) context.text += fmt::format("\n{}\n", capitalised(shape->plural));
    context.text +=
        fmt::format("\n{}\n{}",
                    class_table(metrics, report.class_names,
                                shape == &box_shape() && evaluation.mistakes ? &*evaluation.mistakes : nullptr),
                    metrics_table(metrics));
    const Json& details = context.document["details"][std::string(shape->key)];
    if (const std::string oks = oks_text(details); !oks.empty()) context.text += oks + "\n";
    if (const std::string made = made_masks_text(details); !made.empty()) context.text += made + "\n";
    if (const auto rows = deviation_rows(details); !rows.empty()) context.text += "\n" + format_table(rows);
    if (const std::string median = deviation_text(details); !median.empty()) context.text += median + "\n";
  }
  if (const Json reported = reported_json(evaluation); !reported.is_null()) {
    context.text += fmt::format("\nwhat predict reports: {}\n", reported_text(reported));
  } else if (const auto& mistakes = evaluation.mistakes; mistakes && mistakes->threshold) {
    context.text += fmt::format(
        "\nthe common score threshold is {:.2f}; with each class at its own, precision is {:.3f} and recall {:.3f}\n",
        *mistakes->threshold, mistakes->precision(), mistakes->recall());
  }
}

void run_eval(const OptionValues& arguments, Context& context) {
  const bool of_files = arguments.contains("--truth") && arguments.contains("--results") &&
                        !arguments.contains("MODEL") && !arguments.contains("--save-results");
  const bool of_model =
      arguments.contains("MODEL") && !arguments.contains("--truth") && !arguments.contains("--results");
  if (!of_files && !of_model) {
    fail(Failure::usage, "missing-argument", "eval takes a model, or two COCO files",
         "give MODEL [DATA], or --truth GT.json --results DT.json");
  }
  auto options = options_from<EvalCommandOptions>(arguments);
  const fs::path page = options.of_files.report = options.of_model.report;
  options.of_files.thresholds = options.of_model.thresholds;
  const ResultsReport report =
      of_files ? evaluate_results(options.of_files, context.observer) : evaluate(options.of_model, context.observer);
  if (const Shape& shape = shape_of(options.of_files.task); !report.evaluation.by_shape.contains(&shape)) {
    fail(Failure::usage, "bad-value", fmt::format("the model gives no {}, or the split has none", shape.plural),
         "leave --iou-type out");
  }
  show(report, context);
  if (!page.empty()) context.text += fmt::format("\nreport: {}\n", page.string());
  if (const fs::path& file = options.of_model.results_file; !file.empty())
    context.text += fmt::format("results: {}\n", printable(file.native()));
}

void show_counts(const PredictReport& report, bool with_line, Context& context) {
  TrackCounts counts = report.counts;
  context.document.update(counts_json(counts, report.class_names, with_line));
  context.document["brief_tracks"] = counts.brief_tracks;
  std::vector<Row> rows{{"class", "tracks"}};
  if (with_line) rows[0].insert(rows[0].end(), {"crossed forward", "backward"});
  for (const auto& [index, count] : counts.tracks) {
    Row& row = rows.emplace_back(Row{report.class_names.at(index), format_count(count)});
    if (with_line)
      row.insert(row.end(), {format_count(counts.crossings[index][0]), format_count(counts.crossings[index][1])});
  }
  context.text += "\n" + format_table(rows);
  if (counts.brief_tracks > 0)
    context.text +=
        fmt::format("not counted: {}, too seldom seen to be sure of\n", count_of(counts.brief_tracks, "track"));
}

void run_predict(const OptionValues& arguments, Context& context) {
  const auto options = options_from<PredictOptions>(arguments);
  const PredictReport report = predict(options, context.observer);
  context.document = {
      {"images", report.images},
      {"frames", report.frames},
      {"detections", report.detections},
      {"predictions", report.predictions_file.string()},
      {"threshold", report.threshold},
      {"class_thresholds", Json::object_t(report.class_thresholds.begin(), report.class_thresholds.end())},
      {"milliseconds_per_image", 1000 * report.image_seconds}};
  const auto [least, most] = std::ranges::minmax(report.class_thresholds | std::views::values);
  const std::string thresholds = most - least < 0.005
                                     ? fmt::format("a threshold of {:.2f}", least)
                                     : fmt::format("thresholds of {:.2f} to {:.2f} by class", least, most);
  const int64_t stills = report.images - report.frames;
  const std::string looked_at = report.frames == 0 ? count_of(stills, "image")
                                : stills == 0 ? count_of(report.frames, "frame")
                                              : count_of(stills, "image") + " and " + count_of(report.frames, "frame");
  const char* drawn = report.frames == 0 ? "pictures" : stills == 0 ? "video" : "pictures and video";
  context.text = fmt::format("{} in {}, at {}: {}{}\n{:.1f} ms {}\n",
                             count_of(report.detections, options.tracks() ? "row" : "object"), looked_at, thresholds,
                             report.predictions_file.string(),
                             options.draw ? fmt::format(", with the drawn {} beside it", drawn) : "",
                             1000 * report.image_seconds, stills == 0 && report.frames > 0 ? "a frame" : "an image");
  if (!report.lines_file.empty()) {
    context.document.update({{"lines", report.lines_file.string()}, {"dropped_frames", report.dropped_frames}});
    context.text += fmt::format("a line for each frame: {}\n", printable(report.lines_file.native()));
  }
  if (report.dropped_frames > 0) {
    context.text +=
        fmt::format("dropped {} to stay live; --every 1 looks at all\n", count_of(report.dropped_frames, "frame"));
  }
  if (options.tracks()) show_counts(report, options.line.has_value(), context);
  if (!report.ranking_file.empty()) {
    context.document["to_label"] = report.ranking_file.string();
    context.text += fmt::format("label these first; {} has them all:\n", printable(report.ranking_file.native()));
    for (const std::string& file : report.most_to_teach) context.text += fmt::format("  {}\n", printable(file));
  }
  if (options.labels.empty()) return;
  context.document["labels"] = report.labels_folder.string();
  context.text += fmt::format("labels to correct: {}\n", report.labels_folder.string());
}

/// The file beside the model, and beside the same file in fp32.
void show_reduction(const ExportReport& report, const Reduction& reduction, Context& context) {
  context.document["reduction"] = {{"AP", or_null(reduction.file_ap)},
                                   {"model_AP", or_null(reduction.model_ap)},
                                   {"images", reduction.judged_images},
                                   {"layers", reduction.layers},
                                   {"float_layers", reduction.float_layers},
                                   {"fp32_bytes", reduction.fp32_bytes},
                                   {"fp32_milliseconds_per_image", 1000 * reduction.fp32_image_seconds}};
  const auto row = [](std::string_view name, const Metric& ap, int64_t bytes, double seconds) {
    return Row{std::string(name), format_metric(ap), format_bytes(bytes), fmt::format("{:.1f}", 1000 * seconds)};
  };
  context.text += fmt::format(
      "\n{}{} of {} stay in fp32. AP is of {}, and the times are ONNX Runtime's on this CPU.\n",
      format_table(
          {{"", "AP", "size", "ms an image"},
           row("the model, in fp32", reduction.model_ap, reduction.fp32_bytes, reduction.fp32_image_seconds),
           row(fmt::format("this file, in {}", file_precision_names.at(static_cast<size_t>(report.form.precision))),
               reduction.file_ap, report.bytes, report.image_seconds)}),
      reduction.float_layers, count_of(reduction.layers, "layer"), count_of(reduction.judged_images, "image"));
}

/// A file in fewer bits says itself which layers bear that.
void show_trtexec(const ExportReport& report, Context& context) {
  const bool is_plain = report.form.precision == FilePrecision::fp32;
  const std::string command = fmt::format("trtexec --onnx={} --saveEngine={} {}", shell_word(report.file.string()),
                                          shell_word(fs::path(report.file).replace_extension(".engine").string()),
                                          is_plain ? "--fp16" : "--stronglyTyped");
  context.document["trtexec"] = command;
  context.text += fmt::format("\nfor TensorRT 10, which has not been tried:\n  {}\n{}", command,
                              is_plain ? "TensorRT 11 has no --fp16: for that, export with --precision fp16\n" : "");
}

void run_export(const OptionValues& arguments, Context& context) {
  const ExportReport report = export_model(export_options_from(arguments), context.observer);
  const std::string_view profile = profile_names.at(static_cast<size_t>(report.form.profile));
  const Agreement& agreement = report.agreement;
  context.document = {{"file", report.file.string()},
                      {"bytes", report.bytes},
                      {"profile", profile},
                      {"precision", file_precision_names.at(static_cast<size_t>(report.form.precision))},
                      {"opset", report.form.opset},
                      {"milliseconds_per_image", 1000 * report.image_seconds},
                      {"classes", report.classes},
                      {"verification",
                       {{"images", agreement.images},
                        {"detections", agreement.detections},
                        {"unmatched", agreement.unmatched},
                        {"box_gap", agreement.box_gap},
                        {"score_gap", agreement.score_gap},
                        {"mask_gap", agreement.mask_gap}}}};
  context.text = fmt::format("{}: {}, {} profile", report.file.string(), format_bytes(report.bytes), profile);
  if (const Size canvas = report.form.canvas; has_one_canvas(report.form.profile)) {
    context.document["canvas"] = {canvas.width, canvas.height};
    context.text += fmt::format(", {} wide and {} high", canvas.width, canvas.height);
    context.document["batch"] = report.form.batch;
    if (report.form.batch > 1) context.text += fmt::format(", {} images at once", report.form.batch);
  }
  if (report.most_detections > 0) {
    context.document["max_detections"] = report.most_detections;
    context.text += fmt::format(", up to {} an image", count_of(report.most_detections, "object"));
  }
  if (!report.labels_file.empty()) {
    context.document["labels"] = report.labels_file.string();
    context.text += fmt::format(", with the label list {}", report.labels_file.string());
  }
  context.text += fmt::format(
      "\n{}verified in ONNX Runtime on {}: boxes within {:.2g} pixels, scores within {:.2g}{}\n",
      report.reduction ? "its fp32 form was " : "", count_of(agreement.images, "image"), agreement.box_gap,
      agreement.score_gap, agreement.mask_gap > 0 ? fmt::format(", masks within {:.2g}", agreement.mask_gap) : "");
  if (report.reduction) show_reduction(report, *report.reduction, context);
  if (!report.reduction)
    context.text += fmt::format("{:.1f} ms an image in ONNX Runtime\n", 1000 * report.image_seconds);
  if (report.form.profile == Profile::fixed) show_trtexec(report, context);
}

void run_models(const OptionValues& /*arguments*/, Context& context) {
  std::vector<Row> rows{{"model", "parameters", "size", "starting weights", "their licence", ""}};
  for (const auto& [listed, parameters, cached] : list_models()) {
    const ModelSpec& spec = *listed;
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
                                          {"coco_weights", coco != nullptr ? coco->file.name : ""}});
    context.document["models"].back().update(shapes_json(spec.task));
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
          .examples = {"run", "run my-data --split test --report test.html",
                       "--truth truth.json --results detections.json"}};
}

Command predict_command() {
  return {.name = "predict",
          .summary = "find objects in images, videos and streams, and draw them",
          .options = options_in(option_table<PredictOptions>()),
          .run = run_predict,
          .examples = {"run photos/ --out found", "run drive.mp4 --out found --every 30 --labels labelme",
                       "run survey.tif --out found --tile 1024", "run rtsp://camera/live --out found --track"},
          .runs_until_stopped = [](const OptionValues& arguments) {
            return std::ranges::any_of(items_in(arguments.at("PATH")), is_stream_name);
          }};
}

Command export_command() {
  return {.name = "export",
          .summary = "write a model as ONNX, and verify it",
          .options = options_in(option_table<ExportOptions>()),
          .run = run_export,
          .examples = {"run --out model.onnx", "run --out model.onnx --profile fixed --canvas 640x480 --precision int8",
                       "run --out teabox.onnx --profile epd"}};
}

Command models_command() {
  return {.name = "models",
          .summary = "list the models and their starting weights",
          .run = run_models,
          .examples = {"--json"}};
}

}  // namespace lanner::cli
