#include "lanner/inference/frame_rate.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/base/stopwatch.h"
#include "lanner/inference/calibrated.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/tiled_predictor.h"
#include "lanner/inference/trained_model.h"

namespace lanner {
namespace {

constexpr double short_round_seconds = 0.3;

/// The run has said all that there is to say of the machine and the images.
Observer only_for_stops(const Observer& observer) { return {.stop_requested = observer.stop_requested}; }

/// Over so many pictures, spread evenly through the split.
double rate_over(size_t count, const Predictor& model, const Split& split, PredictorOptions options,
                 const Observer& observer) {
  options.on_unreadable = [](const ImageFile&, const Error&) {};
  std::vector<ImageFile> images;
  for (size_t i = 0; i < count; ++i)
    images.push_back(split.images[(2 * i + 1) * split.images.size() / (2 * count)].file);
  std::vector<const ImageFile*> files;
  for (const ImageFile& image : images) files.push_back(&image);
  const Stopwatch watch;
  detect_for_rows(TiledPredictor(model, model.description().tile), files, options, observer,
                  [](size_t, const std::vector<Instance>&) {});
  return static_cast<double>(count) / watch.seconds();
}

/// The rates of a short round, and then of one of about `seconds`.
std::pair<double, double> rates_in(double seconds, const Predictor& model, const Split& split,
                                   const PredictorOptions& options, const Observer& observer,
                                   double most_pictures = 256) {
  const auto round_of = [&](double pictures) {
    return rate_over(static_cast<size_t>(std::clamp(pictures, 3.0, most_pictures)), model, split, options, observer);
  };
  // The first picture also packs the weights.
  const double first = round_of(short_round_seconds * rate_over(1, model, split, options, observer));
  return {first, round_of(seconds * first)};
}

double rate_of_rows(const Predictor& model, const Split& split, const Observer& observer, double most_pictures = 256) {
  const double least = std::ranges::min(thresholds_by_class(model.description()));
  // Its time depends on what it finds, so only many pictures tell.
  return rates_in(long_round_seconds, model, split, {.min_score = least, .complete_from = least}, observer,
                  most_pictures)
      .second;
}

}  // namespace

Resources for_a_camera(Resources resources) {
  resources.micro_batch = 1;
  return without_team(resources);
}

std::string rate_text(double fps) { return fps < 10 ? fmt::format("{:.2g}", fps) : fmt::format("{:.0f}", fps); }

double frames_per_second(const fs::path& weights, const Split& images, const Resources& resources,
                         const Observer& observer) {
  const Observer quiet = only_for_stops(observer);
  return rate_of_rows(TrainedModel(weights, for_a_camera(resources), quiet), images, quiet);
}

double frames_per_second(const Predictor& model, const Split& images, const Observer& observer) {
  return rate_of_rows(model, images, only_for_stops(observer),
                      std::clamp(static_cast<double>(images.images.size()), 8.0, 256.0));
}

double frames_per_second(const ModelDescription& model, const Split& images, const Resources& resources,
                         const Observer& observer) {
  size_t objects = 0;
  for (const LabelledImage& image : images.images) objects += image.objects.size();
  const Observer quiet = only_for_stops(observer);
  const auto usual = static_cast<int64_t>(objects / images.images.size() + 1);
  // After a short run, a model on a frozen encoder is unsure of so much that it often raises its limit.
  const int64_t limit = find_spec(model.name)->encoder ? std::min<int64_t>(500, 60 * usual) : 0;
  const auto [first, second] = rates_in(short_round_seconds, TrainedModel(model, for_a_camera(resources), quiet),
                                        images, {.detection_limit = limit, .assumed_objects = usual}, quiet);
  return std::max(first, second);  // another program is unlikely to disturb both
}

}  // namespace lanner
