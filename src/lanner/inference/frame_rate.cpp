#include "lanner/inference/frame_rate.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/base/stopwatch.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/inference/trained_model.h"

namespace lanner {
namespace {

Resources for_a_camera(Resources resources) {
  resources.micro_batch = 1;
  resources.team = std::make_shared<Team>();
  return resources;
}

/// The run has said all that there is to say of the machine and the images.
Observer only_for_stops(const Observer& observer) { return {.stop_requested = observer.stop_requested}; }

double measured_rate(const TrainedModel& model, const Split& split, PredictorOptions options,
                     const Observer& observer) {
  constexpr double seconds_a_round = 0.3;
  options.on_unreadable = [](const ImageFile&, const Error&) {};
  const auto rate_over = [&](size_t count) {
    std::vector<ImageFile> images;
    for (size_t i = 0; i < count; ++i)
      images.push_back(split.images[(2 * i + 1) * split.images.size() / (2 * count)].file);
    std::vector<const ImageFile*> files;
    for (const ImageFile& image : images) files.push_back(&image);
    const Stopwatch watch;
    detect_for_rows(TiledPredictor(model, model.description().tile), files, options, observer,
                    [](size_t, const std::vector<Instance>&) {});
    return static_cast<double>(count) / watch.seconds();
  };
  const auto count_for = [](double rate) { return static_cast<size_t>(std::clamp(rate * seconds_a_round, 3.0, 64.0)); };
  // The first picture also packs the weights. Of two rounds, another program is unlikely to disturb both.
  const double first = rate_over(count_for(rate_over(1)));
  return std::max(first, rate_over(count_for(first)));
}

}  // namespace

std::string rate_text(double fps) { return fps < 10 ? fmt::format("{:.2g}", fps) : fmt::format("{:.0f}", fps); }

double frames_per_second(const fs::path& weights, const Split& images, const Resources& resources,
                         const Observer& observer) {
  const Observer quiet = only_for_stops(observer);
  const TrainedModel model(weights, for_a_camera(resources), quiet);
  const double least = std::ranges::min(thresholds_by_class(model.description()));
  return measured_rate(model, images, {.min_score = least, .complete_from = least}, quiet);
}

double frames_per_second(const ModelDescription& model, const Split& images, const Resources& resources,
                         const Observer& observer) {
  size_t objects = 0;
  for (const LabelledImage& image : images.images) objects += image.objects.size();
  const Observer quiet = only_for_stops(observer);
  const auto usual = static_cast<int64_t>(objects / images.images.size() + 1);
  // After a short run, a model on a frozen encoder is unsure of so much that it often raises its limit.
  const int64_t limit = find_spec(model.name)->encoder ? std::min<int64_t>(500, 60 * usual) : 0;
  return measured_rate(TrainedModel(model, for_a_camera(resources), quiet), images,
                       {.detection_limit = limit, .assumed_objects = usual}, quiet);
}

}  // namespace lanner
