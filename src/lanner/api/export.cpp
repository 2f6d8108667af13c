#include "lanner/api/export.h"

#include <fmt/ranges.h>
#include <opencv2/core.hpp>

#include <set>

#include "lanner/api/open_model.h"
#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/unpack.h"
#include "lanner/export/exported_model.h"
#include "lanner/export/graph.h"
#include "lanner/export/reduction.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/trained_model.h"
#include "lanner/models/catalog.h"
#include "lanner/models/layers/dense.h"
#include "lanner/predictions/image_inputs.h"
#include "lanner/runs/judged_data.h"
#include "lanner/runs/run_folder.h"

namespace lanner {
namespace {

constexpr int most_fixed_detections = 950;  // so that no family ranks more than TensorRT can

/// Those of the run's validation images that are still where they were.
std::vector<fs::path> validation_files(const RunFiles& run, const Observer& observer) {
  std::vector<fs::path> files;
  try {
    if (!has_record(run)) return {};
    const DatasetRecord record = DatasetRecord::read(run.dataset());
    for (const std::string& source : record.sources) {
      if (is_archive(source)) unpacked(source, observer);
    }
    for (const auto& [name, digest] : record.splits.at("val")) {
      if (fs::exists(record.root / name)) files.push_back(record.root / name);
    }
  } catch (const Error& error) {
    if (error.failure() == Failure::stopped) throw;
  }
  return files;
}

/// Spread over all that there are.
std::vector<ImageFile> sample_images(const ExportOptions& options, const fs::path& weights, const Observer& observer) {
  constexpr size_t most = 64;
  std::vector<fs::path> files;
  for (const Input& input : images_among(options.images, {})) files.push_back(input.file);
  if (files.empty()) files = validation_files({weights.parent_path()}, observer);
  if (files.empty()) {
    observer.diagnostic({.code = "no-sample-images",
                         .severity = Severity::note,
                         .message = "there are no real images to verify the file on, so a drawing is used",
                         .help = "give some with --images"});
  }
  std::vector<ImageFile> images;
  for (const fs::path& file : spread_over(files, most)) images.push_back(inspect_image(file));
  return images;
}

/// Those that the model may have trained on, and that it is not judged on.
std::vector<ImageFile> training_files(const JudgedData& data) {
  std::set<fs::path> judged;
  for (const LabelledImage& image : data.split.images) judged.insert(image.file.path);
  std::vector<ImageFile> files;
  for (const Split& split : data.dataset.splits) {
    for (const LabelledImage& image : split.images) {
      if (split.name != "test" && !judged.contains(image.file.path)) files.push_back(image.file);
    }
  }
  for (size_t i = 0, count = files.empty() ? data.split.images.size() : 0; i < count; ++i)
    files.push_back(data.split.images[i].file);
  return files;
}

/// Refuses int8 where there are no images to calibrate on.
ReductionData reduction_data(const ExportOptions& options, const ModelDescription& model, const RunFiles& run,
                             const Observer& observer) {
  constexpr size_t most_judged_images = 500;
  const bool for_int8 = options.form.precision == FilePrecision::int8;
  const size_t most_images = for_int8 ? 32 : 8;
  const auto record = record_of(run);
  const auto exists = [](const fs::path& source) { return fs::exists(source); };
  if (!options.data.empty() || (record && std::ranges::all_of(sources_of(*record), exists))) {
    // Its check has been heard before.
    Observer quiet = observer;
    if (options.data.empty()) quiet.diagnostic = [](const Diagnostic&) {};
    JudgedData data = judged_data(
        {.model = options.model, .data = options.data, .resources = {.device = "cpu", .threads = options.threads}}, run,
        quiet);
    fit_to_task(data, model.task);
    return {spread_over(training_files(data), most_images),
            Split{data.split.name, spread_over(data.split.images, most_judged_images)}, data.dataset.classes,
            classes_against(model, data.dataset, observer)};
  }
  ReductionData data;
  for (const Input& input : spread_over(images_among(options.images, {}), most_images))
    data.images.push_back(inspect_image(input.file));
  if (!data.images.empty()) return data;
  if (for_int8) {
    fail(Failure::usage, "missing-argument",
         "int8 is calibrated on images like those that the model was trained on, and its run's data is not at hand",
         "give the dataset with --data, or some images with --images");
  }
  cv::Mat noise(480, 640, CV_8UC3);
  cv::RNG(0).fill(noise, cv::RNG::UNIFORM, 0, 256);
  return {{held_image(noise)}};
}

std::string families_where(bool (*wanted)(const ExportNotes&)) {
  std::vector<std::string_view> titles;
  for (const Family& family : families()) {
    if (wanted(family.export_notes)) titles.push_back(family.title);
  }
  return fmt::format("{}", fmt::join(titles, ", "));
}

void require_sound_choices(const ExportForm& form) {
  const auto refuse = [](const std::string& message, const std::string& help) {
    fail(Failure::usage, "bad-value", message, help);
  };
  if (form.opset < oldest_opset || form.opset > newest_opset)
    refuse(fmt::format("--opset cannot be {}", form.opset),
           fmt::format("give a whole number from {} to {}", oldest_opset, newest_opset));
  if (form.batch < 1 || (form.batch > 1 && form.profile != Profile::fixed))
    refuse(fmt::format("--batch cannot be {}", form.batch), "give 1 or more, with --profile fixed");
  if (form.profile == Profile::fixed && form.most_detections > most_fixed_detections)
    refuse(fmt::format("--max-detections cannot be {} in the fixed profile", form.most_detections),
           fmt::format("give {} or fewer, or take the standard profile", most_fixed_detections));
  if (form.profile == Profile::epd && form.precision != FilePrecision::fp32)
    refuse("EPD's ONNX Runtime runs only fp32", "leave --precision out");
}

/// The smallest canvas that holds each image as the model would see it. A raw file's is the first one's.
Size usual_canvas(SizeRule rule, std::span<const ImageFile> images, int tile, Profile profile) {
  rule.sizing = Sizing::shared;
  if (tile > 0) return canvas_for({tile, tile}, rule);
  Size canvas = canvas_for(images.empty() ? Size{rule.long_side, rule.short_side} : images[0].size, rule);
  for (const ImageFile& image : profile == Profile::fixed ? images : images.first(0)) {
    const Size own = canvas_for(image.size, rule);
    canvas = {std::max(canvas.width, own.width), std::max(canvas.height, own.height)};
  }
  return canvas;
}

/// The limit that suits the model's data, as far as the profile allows.
int usual_limit(const ModelDescription& model, Profile profile, const Observer& observer) {
  const int most = profile == Profile::fixed ? most_fixed_detections : 5000;
  // The limit is twice the fullest image's objects.
  if (model.detection_limit > 2 * int64_t{most}) {
    observer.diagnostic(
        {.code = "too-crowded-for-file",
         .severity = Severity::warning,
         .message = fmt::format("the model's data has images of about {} objects, and the file gives at most {}",
                                format_count(model.detection_limit / 2), format_count(most)),
         .help = profile == Profile::fixed ? "take the standard profile, or train with --tile" : "train with --tile"});
  }
  return static_cast<int>(std::min<int64_t>(model.detection_limit, most));
}

ExportForm complete_form(ExportForm form, const TrainedModel& model, const std::vector<ImageFile>& images,
                         const Observer& observer) {
  const ModelDescription& description = model.description();
  if (form.profile == Profile::epd && description.task > Task::masks) {
    fail(Failure::usage, "not-supported",
         fmt::format("EPD takes boxes and masks, and {} gives {}", description.name, shape_of(description.task).plural),
         "give --profile standard or fixed, or train with --task boxes");
  }
  if (form.most_detections == 0 && form.profile != Profile::raw)
    form.most_detections = usual_limit(description, form.profile, observer);
  if (form.precision == FilePrecision::int8) form.opset = std::max(form.opset, oldest_int8_opset);
  if (!has_one_canvas(form.profile)) return form;
  if (form.profile == Profile::raw && dynamic_cast<const OneStage*>(&model.detector()) == nullptr) {
    const auto [why, raw_options] = spec_called(description.name, {}).family->export_notes;
    fail(Failure::usage, "not-supported", fmt::format("{} {}, so it has no raw form", description.name, why),
         fmt::format("give --profile fixed in place of --raw, or train {}a model of another family: {}",
                     raw_options.empty() ? "" : fmt::format("with {}, or ", raw_options),
                     families_where([](const ExportNotes& notes) { return notes.why_no_raw_form.empty(); })));
  }
  const SizeRule rule = description.size;
  if (form.canvas.width % rule.multiple != 0 || form.canvas.height % rule.multiple != 0) {
    fail(Failure::usage, "bad-value",
         fmt::format("--canvas cannot be {}x{} for {}", form.canvas.width, form.canvas.height, description.name),
         fmt::format("give sides that are multiples of {}", rule.multiple));
  }
  if (form.canvas == Size()) form.canvas = usual_canvas(rule, images, description.tile, form.profile);
  if (constexpr int64_t most_pixels = 1 << 24; form.batch > 1 && form.batch * pixel_count(form.canvas) > most_pixels) {
    fail(Failure::usage, "bad-value",
         fmt::format("--batch cannot be {} on a canvas of {}x{}", form.batch, form.canvas.width, form.canvas.height),
         fmt::format("give up to {}, since a batch may have {} pixels",
                     std::max<int64_t>(1, most_pixels / pixel_count(form.canvas)), format_count(most_pixels)));
  }
  if (form.profile == Profile::raw) form.most_detections = 0;
  return form;
}

std::string label_list(const std::vector<std::string>& classes) {
  std::string text = fmt::format("{}\n", fmt::join(epd::first_labels, "\n"));
  for (std::string name : classes) {
    std::ranges::replace_if(name, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
    text += name + "\n";
  }
  return text;
}

/// Refuses a file that differs from its model, and warns of what else its user should know.
void judge_agreement(const ExportReport& report, const ModelDescription& model, const Observer& observer) {
  if (!report.agreement.holds()) {
    fail(Failure::bug, "export-differs",
         fmt::format("in ONNX Runtime, {} of {} detections differ from the model's, so {} was not written",
                     report.agreement.unmatched, report.agreement.detections, report.file.string()),
         "please report this, with the model's name and size");
  }
  if (report.agreement.detections == 0) {
    observer.diagnostic(
        {.code = "nothing-to-compare",
         .severity = Severity::warning,
         .message = "neither the model nor the file finds anything in these images, so no box or mask was compared",
         .help = "give --images with pictures in which the model finds objects"});
  }
  if (const auto threshold = model.score_threshold;
      report.form.profile == Profile::epd && threshold && *threshold < 0.4) {
    observer.diagnostic(
        {.code = "scores-low-for-epd",
         .severity = Severity::warning,
         .message =
             fmt::format("the model does best with scores from {:.2f}, but EPD drops those up to 0.5", *threshold),
         .help = "EPD will miss the objects that the model is unsure of: train for longer, or on more images"});
  }
  if (report.agreement.crowded_out > 0) {
    observer.diagnostic({.code = "too-crowded-for-file",
                         .severity = Severity::warning,
                         .message = fmt::format(
                             "the file misses {} in these images, since it suppresses among only its best candidates",
                             count_of(report.agreement.crowded_out, "detection")),
                         .help = "raise --max-detections above 200, which adds six candidates for each"});
  }
  if (model.tile > 0) {
    observer.diagnostic({.code = "file-takes-tiles",
                         .severity = Severity::note,
                         .message = fmt::format(
                             "the model was trained on tiles of {} pixels, and the file does not cut them", model.tile),
                         .help = "give it such tiles, as `lanner predict` does"});
  }
}

}  // namespace

ExportReport export_model(const ExportOptions& options, const Observer& observer) {
  if (!is_onnx_name(options.out) || is_onnx_name(options.model)) {
    fail(Failure::usage, "bad-value",
         "export reads a run folder or a weights file, and writes a file whose name ends in .onnx",
         "give such names, as in `lanner export run --out model.onnx`");
  }
  require_sound_choices(options.form);
  const fs::path weights = weights_file_of(options.model, observer);
  const TrainedModel model(weights, {.device = "cpu", .threads = options.threads, .precision = Precision::fp32},
                           observer, options.choices);
  const std::vector<ImageFile> images = sample_images(options, weights, observer);
  ExportReport report{.file = options.out,
                      .form = complete_form(options.form, model, images, observer),
                      .classes = class_names(model.description().classes)};
  OutputFile output(options.out);
  const std::string labels = label_list(report.classes);
  if (report.form.profile == Profile::epd) {
    const fs::path& file = report.labels_file =
        options.out.parent_path() / fitting_name(options.out.stem(), "_labels.txt");
    if (!fs::is_regular_file(file) || read_file(file) != labels) require_replaceable(file);
  }
  std::optional<ReductionData> data;
  if (report.form.precision != FilePrecision::fp32)
    data = reduction_data(options, model.description(), {weights.parent_path()}, observer);
  const exporting::Graph graph = exporting::graph_of(model.detector(), model.description(), report.form, observer);
  std::string bytes = exporting::onnx_bytes(
      graph, report.form.opset, exporting::file_metadata(model.detector(), model.description(), report.form, graph));
  report.most_detections = graph.most_rows;
  report.bytes = std::ssize(bytes);
  {
    const ExportedModel file(bytes, options.out, options.threads);
    report.agreement =
        verify_export(file, model.detector(), model.description(), report.form, spread_over(images, 4), observer);
    report.image_seconds = image_seconds(file, report.form);
  }
  judge_agreement(report, model.description(), observer);
  if (data) {
    ReducedFile file = reduced_file(graph, model, report.form, *data, options.threads, observer);
    bytes = std::move(file.bytes);
    file.reduction.fp32_bytes = std::exchange(report.bytes, std::ssize(bytes));
    file.reduction.fp32_image_seconds = std::exchange(report.image_seconds, file.image_seconds);
    report.reduction = file.reduction;
  }
  output.write(bytes);
  if (!report.labels_file.empty()) write_output(report.labels_file, labels);
  output.commit();
  return report;
}

}  // namespace lanner
