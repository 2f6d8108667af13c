#include "lanner/recipe/rate_choice.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/dataset/training_data.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/frame_rate.h"
#include "lanner/inference/hardware.h"
#include "lanner/recipe/default_model.h"
#include "lanner/recipe/defaults.h"
#include "lanner/train/crop_shapes.h"
#include "lanner/train/pupil_recipe.h"
#include "lanner/train/view_features.h"
#include "lanner/train/view_recipe.h"

namespace lanner {
namespace {

/// A model must be so much faster than was asked for, since no two measurements are alike.
constexpr double rate_margin = 1.15;

/// One model, and the sizes at which it has been timed.
struct Contender {
  Job job;  ///< at the largest size that is worth timing
  int least_side = 0;
  std::map<int, double> rates;  ///< by long side
  int side = 0;                 ///< the largest that is fast enough; 0 for none
};

class RateSearch {
 public:
  RateSearch(const TrainOptions& options, StartingPoint& start, const Dataset& dataset, const Split& pictures,
             const Observer& observer)
      : options_(options), start_(start), dataset_(dataset), pictures_(pictures), observer_(observer) {}

  RateChoice choose() {
    std::vector<Contender> contenders;
    for (const ModelSpec* spec : open_models()) {
      Contender& own = contenders.emplace_back(contender_for(*spec, contenders.empty() && !is_settled()));
      search(own);
      // Where the device's own default is fast enough as it is, nothing is better.
      if (own.side > 0 && !spec->trains_on_crops()) break;
    }
    observer_.progress({"timing models", 1});
    const Contender& best =
        *std::ranges::max_element(contenders, {}, [&](const Contender& one) { return promise_of(one); });
    if (best.side == 0) refuse(contenders);
    std::string reason = fmt::format("{}: up to size {}, it predicts {:.0f} frames a second or more here",
                                     best.job.recipe.spec->name, best.side, best.rates.at(best.side));
    for (const Contender& other : contenders) {
      if (&other == &best) continue;
      const std::string& name = other.job.recipe.spec->name;
      reason += other.side == 0
                    ? fmt::format("; {} is too slow", name)
                    : fmt::format("; {} at size {} should be less accurate after this run", name, other.side);
    }
    return {best.job.recipe.spec, best.side, reason};
  }

 private:
  double needed() const { return options_.recipe.fps.value() * rate_margin; }
  bool is_settled() const { return options_.recipe.model || start_.description(); }

  std::vector<const ModelSpec*> open_models() const {
    if (is_settled())
      return {&model_called(options_.recipe.model ? *options_.recipe.model : start_.description().value().name)};
    const Task task = options_.load.task.value_or(task_of(dataset_));
    TrainOptions alone = options_;
    alone.resources = without_team(alone.resources);
    const Observer quiet{.progress = observer_.progress, .stop_requested = observer_.stop_requested};
    const ModelSpec& usual = default_model(alone, dataset_, quiet);
    const std::string& weights = start_.name();
    std::vector<const ModelSpec*> open;
    if (usual.leads_on_a_gpu || usual.encoder) open.push_back(&usual);
    if (usual.leads_on_a_gpu && weights == "auto") open.push_back(&encoder_spec(task));
    if (const ModelSpec& pupil = pupil_spec(task); open.empty() || weights == "auto") open.push_back(&pupil);
    return open;
  }

  Contender contender_for(const ModelSpec& spec, bool may_be_default) const {
    const RecipeOptions& chosen = options_.recipe;
    const std::optional<ModelDescription>& source = start_.description();
    Contender own{{.dataset = &dataset_, .resources = options_.resources}};
    Recipe& recipe = own.job.recipe;
    recipe.spec = &spec;
    recipe.batch = chosen.batch.value_or(spec.recipe.batch);
    recipe.length = length_of(chosen.length, recipe, own.job.training());
    const int wanted = spec.trains_on_crops() ? long_side_for_objects(own.job) : 0;
    recipe.model = {.name = spec.name,
                    .classes = dataset_.classes,
                    .norm = spec.recipe.pretrained_norm,
                    .size = spec.size.with_sides(chosen.size.value_or(source       ? source->size
                                                                      : wanted > 0 ? SizeRule{wanted, wanted}
                                                                                   : spec.size)),
                    .pixel_range = dataset_.pixel_range,
                    .task = spec.task,
                    .head_width = chosen.head_width.value_or(source ? source->head_width : 0),
                    .tile = start_.tile(),
                    .detection_limit = detection_limit_for({&own.job.training(), dataset_.find_split("val")}),
                    .refines = chosen.refiner.value_or(!source || source->refines),
                    .edges = spec.encoder && chosen.edges.value_or(source ? source->edges : spec.recipe.edges)};
    if (spec.trains_on_crops() && has_masks(spec.task))
      recipe.model.crossing = chosen.crossing ? *chosen.crossing : objects_cross(own.job.training());
    // It is a run's evaluation that gives its weights 8 bits.
    const bool evaluates = !options_.eval_every || options_.eval_every->amount > 0;
    recipe.model.in_8_bits = spec.encoder && evaluates && encodes_in_8_bits(own.job, runs_on_cpu(options_.resources));
    const int largest = recipe.model.size.long_side;
    const bool keeps_size = chosen.size || (may_be_default && spec.leads_on_a_gpu);
    own.least_side = keeps_size ? largest : std::min(largest, spec.size.rounded_up(spec.encoder ? 192 : 128));
    return own;
  }

  /// A model's time grows with about the square of its side, which gives the first guesses. Then it bisects.
  void search(Contender& own) const {
    ModelDescription model = own.job.recipe.model;
    const SizeRule whole = model.size;
    int too_large = whole.long_side + whole.multiple;
    for (int side = std::clamp(whole.rounded_up(256), own.least_side, whole.long_side);;) {
      observer_.progress({"timing models", 0, fmt::format("{} at size {}", model.name, side)});
      model.size = at_most(whole, side);
      double& rate = own.rates[side] = frames_per_second(model, pictures_, options_.resources, observer_);
      // Another program may have been busy for a moment.
      if (rate < needed() && 1.5 * rate > needed())
        rate = std::max(rate, frames_per_second(model, pictures_, options_.resources, observer_));
      (rate >= needed() ? own.side : too_large) = side;
      const int lowest = std::max(own.least_side, own.side + whole.multiple);
      const int highest = std::min(whole.long_side, too_large - whole.multiple);
      if (lowest > highest) return;
      const auto steps = static_cast<int>(std::min(1e3, side * std::sqrt(rate / needed()) / whole.multiple));
      side = std::clamp(own.rates.size() < 3 ? steps * whole.multiple : whole.rounded_up((lowest + highest) / 2),
                        lowest, highest);
    }
  }

  /// A rough share of the AP that the frozen backbone reaches at any size. That one needs its objects to span a token
  /// and a half. A model that learns whole loses less to a small size, and more to a short run.
  double promise_of(const Contender& one) const {
    const ModelSpec& spec = *one.job.recipe.spec;
    if (one.side == 0 || !spec.trains_on_crops()) return one.side;
    const double ample = std::clamp(ample_long_side(one.job), 320, 640);
    if (spec.encoder) return std::pow(std::min(1.0, one.side / ample), 0.7);
    const bool on_cpu = runs_on_cpu(options_.resources);
    std::string unused;
    const int side = options_.recipe.size ? one.side : pupil_long_side(one.job, one.side, on_cpu, unused);
    const double pixels = pictures_seen(one.job, side, on_cpu) * side * side;
    return 0.95 * pixels / (pixels + 4e8) * std::pow(std::min(1.0, side / ample), 0.35);
  }

  [[noreturn]] void refuse(const std::vector<Contender>& contenders) const {
    std::tuple<double, std::string, int> fastest;
    for (const Contender& one : contenders) {
      for (const auto& [side, rate] : one.rates) fastest = std::max(fastest, {rate, one.job.recipe.spec->name, side});
    }
    const auto& [rate, name, side] = fastest;
    const double safe = rate / rate_margin / rate_margin;
    const Size picture = pictures_.images[pictures_.images.size() / 2].file.size;
    fail(Failure::machine, "rate-too-high",
         fmt::format("nothing is sure to predict {:g} frames a second here: the fastest is {} at size {}, with about "
                     "{} from pictures of {}x{}",
                     options_.recipe.fps.value(), name, side, rate_text(rate), picture.width, picture.height),
         fmt::format("give --fps {:g} or less{}; more threads, or smaller pictures, raise the rate",
                     safe >= 1 ? std::floor(safe) : std::floor(safe * 1000) / 1000,
                     is_settled() || options_.recipe.size ? ", or let Lanner choose the model and the size" : ""));
  }

  const TrainOptions& options_;
  StartingPoint& start_;
  const Dataset& dataset_;
  const Split& pictures_;
  const Observer& observer_;
};

}  // namespace

SizeRule at_most(SizeRule size, int largest) {
  if (largest >= size.long_side) return size;
  return size.with_sides({std::max(SizeRule::smallest_side, size.short_side * largest / size.long_side), largest});
}

RateChoice choose_for_rate(const TrainOptions& options, StartingPoint& start, const Dataset& dataset,
                           const Split& pictures, const Observer& observer) {
  Team& team = *options.resources.team;
  RateChoice choice = team.leads() ? RateSearch(options, start, dataset, pictures, observer).choose() : RateChoice();
  choice.spec = find_spec(team.gather(team.leads() ? choice.spec->name : "")[0]);
  choice.largest_side = team.broadcast(choice.largest_side);
  return choice;
}

}  // namespace lanner
