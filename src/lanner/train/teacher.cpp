#include "lanner/train/teacher.h"

#include <opencv2/core.hpp>

#include "lanner/base/units.h"
#include "lanner/kernels/parallel.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/train/cache_filler.h"
#include "lanner/train/worst_case.h"

namespace lanner {
namespace {

constexpr int token_pixels = FrozenEncoder::stride;

Job teaching_job(Job job) {
  job.recipe = teaching_recipe(job.recipe);
  job.controls.eval_every = Interval();
  return job;
}

}  // namespace

Recipe teaching_recipe(const Recipe& pupil) {
  const ModelSpec& spec = encoder_spec(Task::boxes);
  return {.model = {.name = spec.name,
                    .classes = pupil.model.classes,
                    .size = spec.size.with_sides(pupil.model.size),
                    .pixel_range = pupil.model.pixel_range},
          .weights = pupil.teacher,
          .length = pupil.length,
          .spec = &spec,
          .views = 1};
}

Teacher::Teacher(const Job& job, Device device, const Execution& execution)
    : job_(teaching_job(job)),
      channels_(static_cast<int>(job.recipe.spec->pupil.value().channels)),
      device_(device),
      views_(job_.training().images, job_.recipe),
      model_(job_.recipe.spec->build(job_.recipe.model)) {
  Parameters& store = model_->parameters();
  store.allocate(device, execution.kernels);
  const WeightsSource source(job.teacher_file);
  for (const Parameter& parameter : store.all()) {
    if (parameter.role == Role::frozen) parameter.value.copy_(source.read(parameter));
  }
  // What it keeps from its first picture on is then in place before a step is rehearsed.
  const Size least{2 * token_pixels, 2 * token_pixels};
  features_of(*model_->encoder(), cv::Mat::zeros(least.height, least.width, CV_8UC3), {least, least}, device, execution,
              encodes_in_8_bits(job_, device.is_cpu()));
}

void Teacher::rehearse(const Plan& plan, Forecast& forecast) const {
  const std::vector<LabelledImage>& images = job_.training().images;
  const SizeRule size = job_.recipe.model.size;
  const Size canvas = largest_canvas(images, size);
  const Stopwatch watch;
  features_of(*model_->encoder(), cv::Mat::zeros(canvas.height, canvas.width, CV_8UC3), {canvas, canvas}, device_,
              plan.execution, encodes_in_8_bits(job_, device_.is_cpu()));
  forecast.first_views_seconds = watch.seconds() * in_largest_canvases(images, size) / plan.ranks;
  const double limit = job_.recipe.length.seconds;
  forecast.encoding_seconds =
      std::min(forecast.first_views_seconds, limit > 0 ? CacheFiller::teaching_share * limit : INFINITY);
}

void Teacher::open(const Plan& plan) { features_ = std::make_unique<ViewFeatures>(job_, views_, *model_, plan); }

void Teacher::prepare(RunContext& run, Recoveries& recoveries) {
  constexpr int64_t most_bytes = 8 * gibibyte;
  const Size canvas = largest_canvas(job_.training().images, job_.recipe.model.size);
  const int64_t count = CacheFiller(run, recoveries, *features_)
                            .fill_for_teaching(std::min(
                                views_.count(), most_bytes / encoded_bytes(canvas, model_->encoder()->channels())));
  for (int64_t index = 0; index < count; ++index) taught_[views_.view(index).pieces[0].image] = index;
  // Every run has these first few, so the mean does not follow the clock.
  std::vector<cv::Mat> means;
  for (int64_t index = 0; index < std::min(count, CacheFiller::fewest_views); ++index) {
    recoveries.within_memory("computing features", [&] {
      Sample seen = features_->whole_sample(views_.view(index), ViewUse::training);
      if (seen.unreadable) return;
      seen.finish_now();
      cv::reduce(tokens_of(seen), means.emplace_back(), 0, cv::REDUCE_AVG);
    });
  }
  mean_token_ = cv::Mat::zeros(1, channels_, CV_32F);
  for (const cv::Mat& mean : means) cv::scaleAdd(mean, 1 / static_cast<double>(means.size()), mean_token_, mean_token_);
}

Teacher::Part Teacher::part_for(const Composition::Piece& piece) const {
  const auto found = taught_.find(piece.image);
  if (found == taught_.end()) return {};
  const Placement view = views_.view(found->second).pieces[0].placement;
  const Affine view_from_crop = view.canvas_from_image * piece.placement.canvas_from_image.inverse();
  const Size shown = piece.placement.extent;
  const Box box = view_from_crop * Box{0, 0, static_cast<float>(shown.width), static_cast<float>(shown.height)};
  // Whole tokens, with those that the outermost cells blend in.
  const auto corner = [](float x, float y) {
    return cv::Point(cvFloor(x / token_pixels), cvFloor(y / token_pixels)) * token_pixels;
  };
  const cv::Rect pixels = cv::Rect(corner(box.x1 - 4, box.y1 - 4), corner(box.x2 + 20, box.y2 + 20)) &
                          cv::Rect(0, 0, view.canvas.width, view.canvas.height);
  const Size extent{std::min(pixels.width, view.extent.width - pixels.x),
                    std::min(pixels.height, view.extent.height - pixels.y)};
  if (extent.width <= 0 || extent.height <= 0) return {};
  return {features_->crop_sample(
              {.pieces = {{piece.image, {{pixels.width, pixels.height}, extent}}}, .crop = {{found->second, pixels}}}),
          Affine{1, 1, -1.0 * pixels.x, -1.0 * pixels.y} * view_from_crop, extent};
}

cv::Mat Teacher::tokens_of(const Sample& seen) const {
  const auto all = static_cast<int>(model_->encoder()->channels());
  cv::Mat tokens;
  cv::Mat(static_cast<int>(seen.features.total()) / all, all, CV_16F, seen.features.data)
      .colRange(all - channels_, all)
      .convertTo(tokens, CV_32F);
  return tokens;
}

cv::Mat Teacher::features_for(const Composition& crop, std::span<const Part> parts) const {
  const auto& [canvas, extent, map] = crop.pieces[0].placement;
  const int rows = canvas.height / token_pixels, columns = canvas.width / token_pixels;
  cv::Mat cells = cv::Mat::zeros(rows * columns, channels_, CV_32F);
  for (size_t index = 0; index < parts.size(); ++index) {
    const auto& [seen, from_crop, own] = parts[index];
    if (seen.file == nullptr || crop.pieces[index].blended) continue;
    cv::Mat tokens = tokens_of(seen);
    const int across = seen.placement.canvas.width / token_pixels;
    tokens.push_back(mean_token_);
    for (int cell = 0; cell < rows * columns; ++cell) {
      const int row = cell / columns, column = cell % columns;
      const Point middle{(column + 0.5) * token_pixels, (row + 0.5) * token_pixels};
      const Point at = from_crop.map(middle);
      if (middle.x > extent.width || middle.y > extent.height || at.x < 0 || at.y < 0 || at.x > own.width ||
          at.y > own.height)
        continue;
      const auto neighbours = [](double place, int pixels) {
        const int last = (pixels - 1) / token_pixels;
        const double inside = std::clamp<double>(place / token_pixels - 0.5, 0, last);
        const auto share = static_cast<float>(inside - cvFloor(inside));
        return std::array{std::pair(cvFloor(inside), 1 - share), std::pair(cvCeil(inside), share)};
      };
      std::array<kernels::Tap, 5> taps{{{int64_t{tokens.rows - 1} * channels_, -1}}};
      auto* tap = &taps[1];
      for (const auto& [y, down] : neighbours(at.y, own.height)) {
        for (const auto& [x, along] : neighbours(at.x, own.width))
          *tap++ = {int64_t{y * across + x} * channels_, down * along};
      }
      kernels::best_simd_kernels().gather_taps(tokens.ptr<float>(), taps.data(), std::ssize(taps), channels_,
                                               cells.ptr<float>(cell));
    }
  }
  const cv::Mat halves(rows, columns * channels_, CV_16U);
  cells.convertTo(cv::Mat(cells.size(), CV_16F, halves.data), CV_16F);
  return halves;
}

void Teacher::assemble(Sample& sample, Composition crop, std::span<Part> parts) const {
  std::vector<LabelledImage> held(parts.size());
  for (size_t index = 0; index < parts.size(); ++index) {
    auto& [seen, from_crop, extent] = parts[index];
    if (seen.file == nullptr) continue;
    seen.finish_now();
    held[index].file = held_image(seen.pixels(cv::Rect(0, 0, extent.width, extent.height)));
    crop.pieces[index].image = &held[index];
    crop.pieces[index].placement.canvas_from_image = from_crop.inverse();
  }
  sample.pixels = paint(crop, job_.recipe.model.pixel_range, sample.file);
  sample.features = features_for(crop, parts);
}

Sample Teacher::sample(const Composition& crop) const {
  const Composition::Piece& own = crop.pieces[0];
  const auto parts = std::make_shared<std::vector<Part>>();
  for (const Composition::Piece& piece : crop.pieces) {
    if (Sample& seen = parts->emplace_back(part_for(piece)).seen; seen.unreadable) return std::move(seen);
  }
  const auto complete = [this, crop, parts](Sample& whole) {
    assemble(whole, crop, *parts);
    whole.file = &crop.pieces[0].image->file;
  };
  Sample sample{&own.image->file, own.placement};
  try {
    if (std::ranges::none_of(*parts, [](const Part& part) { return static_cast<bool>(part.seen.finish); })) {
      complete(sample);
    } else {
      paint(crop, job_.recipe.model.pixel_range, sample.file);  // it is too late then to find an image unreadable
      sample.finish = complete;
    }
  } catch (const Error& error) {
    sample.unreadable = error;
  }
  return sample;
}

}  // namespace lanner
