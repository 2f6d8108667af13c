#include "lanner/api/reduced_export.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>

#include <set>

#include "lanner/api/image_inputs.h"
#include "lanner/base/units.h"
#include "lanner/export/client.h"
#include "lanner/export/precision.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/models/layers/dense.h"

namespace lanner {
namespace {

constexpr size_t most_judged_images = 500;
constexpr double greatest_loss = 0.01;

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

/// What a model that was trained on tiles sees of an image. `number` chooses among those.
ImageFile view_of(const ImageFile& image, const ModelDescription& model, size_t number) {
  if (model.tile == 0) return image;
  const std::vector<Box> tiles = tiles_of(image.size, model.tile);
  const Box& view = tiles[scramble(number) % tiles.size()];
  return held_image(
      decode_image(image, model.pixel_range)(cv::Rect(cv::Point2f(view.x1, view.y1), cv::Point2f(view.x2, view.y2))));
}

}  // namespace

ReducedExport::ReducedExport(const ExportOptions& options, const TrainedModel& model, const RunFiles& run,
                             const Observer& observer)
    : options_(options), model_(model), observer_(observer) {
  const bool for_int8 = options.form.precision == FilePrecision::int8;
  const size_t most_images = for_int8 ? 32 : 8;
  const auto record = record_of(run);
  const auto exists = [](const fs::path& source) { return fs::exists(source); };
  if (!options.data.empty() || (record && std::ranges::all_of(sources_of(*record), exists))) {
    // Its check has been heard before.
    Observer quiet = observer;
    if (options.data.empty()) quiet.diagnostic = [](const Diagnostic&) {};
    data_ = judged_data(
        {.model = options.model, .data = options.data, .resources = {.device = "cpu", .threads = options.threads}}, run,
        quiet);
    images_ = spread_over(training_files(*data_), most_images);
    data_->split.images = spread_over(data_->split.images, most_judged_images);
    return;
  }
  for (const Input& input : spread_over(images_among(options.images, {}), most_images))
    images_.push_back(inspect_image(input.file));
  if (!images_.empty()) return;
  if (for_int8) {
    fail(Failure::usage, "missing-argument",
         "int8 is calibrated on images like those that the model was trained on, and its run's data is not at hand",
         "give the dataset with --data, or some images with --images");
  }
  cv::Mat noise(480, 640, CV_8UC3);
  cv::RNG(0).fill(noise, cv::RNG::UNIFORM, 0, 256);
  images_.push_back(held_image(noise));
}

std::string ReducedExport::bytes_of(const exporting::Graph& graph, ExportReport& report) const {
  const ExportForm& form = report.form;
  const ModelDescription& description = model_.description();
  const auto input = [&](int64_t run) {
    std::vector<cv::Mat> pictures;
    for (size_t number = run * form.batch; std::ssize(pictures) < form.batch; ++number)
      pictures.push_back(
          exporting::client_picture(form, description, view_of(images_[number % images_.size()], description, number)));
    if (form.profile != Profile::raw) return exporting::client_input(form, pictures);
    return exporting::client_input(form, pictures,
                                   padding_rgb(dynamic_cast<const OneStage&>(model_.detector()).pixel_scaling()));
  };
  const exporting::Calibration calibration =
      exporting::calibrate(graph, (std::ssize(images_) - 1) / form.batch + 1, input, options_.threads, observer_);
  const exporting::Reduced reduced = form.precision == FilePrecision::int8
                                         ? exporting::in_int8(graph, calibration, has_one_canvas(form.profile))
                                         : exporting::in_fp16(graph, calibration);
  std::string bytes = exporting::onnx_bytes(exporting::with_small_constants(reduced.graph), form.opset,
                                            exporting::file_metadata(model_.detector(), description, form, graph));
  Reduction& reduction =
      report.reduction.emplace(reduced.layers, reduced.float_layers, report.bytes, report.image_seconds);
  const ExportedModel file(bytes, options_.out, options_.threads);
  report.bytes = std::ssize(bytes);
  report.image_seconds = image_seconds(file, form);
  judge(file, reduction);
  return bytes;
}

void ReducedExport::judge(const ExportedModel& file, Reduction& reduction) const {
  if (data_) {
    const std::vector<Class> classes = classes_against(model_.description(), data_->dataset, observer_);
    const auto ap_of = [&](const Predictor& predictor) {
      return tally_of(TiledPredictor(predictor, model_.description().tile), classes, data_->split,
                      data_->dataset.classes, observer_, {.rows_only = file.gives_one_row()})
          .evaluation()
          .main()
          .ap();
    };
    reduction.judged_images = std::ssize(data_->split.images);
    reduction.model_ap = ap_of(model_);
    reduction.file_ap = ap_of(file);
  }
  if (!reduction.model_ap || !reduction.file_ap) {
    observer_.diagnostic(
        {.code = "accuracy-not-measured",
         .severity = Severity::warning,
         .message = "there are no labelled images, so nothing shows how much accuracy the file has lost",
         .help = "give a labelled dataset with --data"});
  } else if (*reduction.model_ap - *reduction.file_ap > greatest_loss) {
    observer_.diagnostic(
        {.code = "accuracy-lost",
         .severity = Severity::warning,
         .message = fmt::format("the file's AP is {:.3f}, where the model's is {:.3f}, on {}", *reduction.file_ap,
                                *reduction.model_ap, count_of(reduction.judged_images, "image")),
         .help = fmt::format("if that is too much, give --precision {}{}",
                             options_.form.precision == FilePrecision::int8 ? "fp16" : "fp32",
                             has_one_canvas(options_.form.profile)
                                 ? "; a --canvas unlike the size in training costs accuracy too"
                                 : "")});
  }
}

}  // namespace lanner
