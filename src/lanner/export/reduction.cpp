#include "lanner/export/reduction.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>

#include "lanner/base/units.h"
#include "lanner/export/client.h"
#include "lanner/export/exported_model.h"
#include "lanner/export/graph.h"
#include "lanner/export/precision.h"
#include "lanner/geometry/tiles.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/models/layers/dense.h"

namespace lanner {
namespace {

constexpr double greatest_loss = 0.01;

/// What a model that was trained on tiles sees of an image. `number` chooses among those.
ImageFile tile_of(const ImageFile& image, const ModelDescription& model, size_t number) {
  if (model.tile == 0) return image;
  const std::vector<Box> tiles = tiles_of(image.size, model.tile);
  const Box& tile = tiles[scramble(number) % tiles.size()];
  return held_image(
      decode_image(image, model.pixel_range)(cv::Rect(cv::Point2f(tile.x1, tile.y1), cv::Point2f(tile.x2, tile.y2))));
}

void measure_loss(const ExportedModel& file, const TrainedModel& model, const ExportForm& form,
                  const ReductionData& data, Reduction& reduction, const Observer& observer) {
  if (data.judged) {
    const auto ap_of = [&](const Predictor& predictor) {
      return evaluate_split(TiledPredictor(predictor, model.description().tile), data.own_classes, *data.judged,
                            data.classes, observer, {.rows_only = file.gives_one_row()})
          .evaluation()
          .main()
          .ap();
    };
    reduction.judged_images = std::ssize(data.judged->images);
    reduction.model_ap = ap_of(model);
    reduction.file_ap = ap_of(file);
  }
  if (!reduction.model_ap || !reduction.file_ap) {
    observer.diagnostic(
        {.code = "accuracy-not-measured",
         .severity = Severity::warning,
         .message = "there are no labelled images, so nothing shows how much accuracy the file has lost",
         .help = "give a labelled dataset with --data"});
  } else if (*reduction.model_ap - *reduction.file_ap > greatest_loss) {
    observer.diagnostic(
        {.code = "accuracy-lost",
         .severity = Severity::warning,
         .message = fmt::format("the file's AP is {:.3f}, where the model's is {:.3f}, on {}", *reduction.file_ap,
                                *reduction.model_ap, count_of(reduction.judged_images, "image")),
         .help = fmt::format(
             "if that is too much, give --precision {}{}", form.precision == FilePrecision::int8 ? "fp16" : "fp32",
             has_one_canvas(form.profile) ? "; a --canvas unlike the size in training costs accuracy too" : "")});
  }
}

}  // namespace

ReducedFile reduced_file(const exporting::Graph& graph, const TrainedModel& model, const ExportForm& form,
                         const ReductionData& data, int threads, const Observer& observer) {
  const ModelDescription& description = model.description();
  const auto input = [&](int64_t run) {
    std::vector<cv::Mat> pictures;
    for (size_t number = run * form.batch; std::ssize(pictures) < form.batch; ++number)
      pictures.push_back(exporting::client_picture(
          form, description, tile_of(data.images[number % data.images.size()], description, number)));
    if (form.profile != Profile::raw) return exporting::client_input(form, pictures);
    return exporting::client_input(form, pictures,
                                   padding_rgb(dynamic_cast<const OneStage&>(model.detector()).pixel_scaling()));
  };
  const exporting::Calibration calibration =
      exporting::calibrate(graph, (std::ssize(data.images) - 1) / form.batch + 1, input, threads, observer);
  const exporting::Reduced reduced = form.precision == FilePrecision::int8
                                         ? exporting::in_int8(graph, calibration, has_one_canvas(form.profile))
                                         : exporting::in_fp16(graph, calibration);
  std::string bytes = exporting::onnx_bytes(exporting::with_small_constants(reduced.graph), form.opset,
                                            exporting::file_metadata(model.detector(), description, form, graph));
  const ExportedModel file(bytes, {}, threads);
  Reduction reduction{reduced.layers, reduced.float_layers};
  const double seconds = image_seconds(file, form);
  measure_loss(file, model, form, data, reduction, observer);
  return {std::move(bytes), seconds, reduction};
}

}  // namespace lanner
