#include "lanner/train/view_recipe.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/base/units.h"
#include "lanner/kernels/transformer.h"
#include "lanner/machine/probe.h"
#include "lanner/train/cache_filler.h"

namespace lanner {
namespace {

constexpr int least_long_side = 192;
constexpr int usual_long_side = 448;  ///< large objects gain nothing from more
constexpr int greatest_long_side = 1024;
constexpr int greatest_untimed_long_side = 640;
constexpr int most_views = 24;
constexpr double crops_per_view = 10;       ///< one more view pays once each would be drawn this often
constexpr double fewest_head_steps = 6000;  ///< a larger head pays once it gets so many steps

/// How long a job's parts take, by the usual rate of a matrix product on such a machine.
class CostModel {
 public:
  CostModel(const Job& job, bool on_cpu) : job_(job), costs_(*job.recipe.spec->encoder), on_cpu_(on_cpu) {}

  bool on_cpu() const { return on_cpu_; }
  double encoding_seconds(const Split* split, SizeRule size) const {
    const bool is_wide = kernels::best_simd_kernels().panel >= 32;
    const double pace = on_cpu_ ? kernels::relative_pace() : 1;
    double flops = 0;
    for (const LabelledImage& image : split != nullptr ? std::span(split->images) : std::span<const LabelledImage>()) {
      const double tokens = tokens_in(canvas_for(image.file.size, size));
      const double layers = tokens * costs_.token_flops;
      const double attention = tokens * tokens * costs_.pair_flops;
      const double rounded = is_wide ? layers / 3 + attention / 1.6 : layers / 1.8 + attention / 1.3;
      if (has_8_bits_) flops += pace < 1 ? layers + attention : rounded;
      if (split == &job_.training() ? !has_8_bits_ : judges_exactly(job_, has_8_bits_)) flops += layers + attention;
    }
    return flops / rate_ / pace;
  }
  /// The views of each image whose features fit in their share of the time, beside the validation images'.
  double affordable_views(SizeRule size) const {
    const double seconds = job_.recipe.length.seconds;
    const double judging = std::min(encoding_seconds(job_.validation(), size), CacheFiller::validation_share * seconds);
    return (CacheFiller::later_views_share * seconds - judging) / encoding_seconds(&job_.training(), size);
  }
  double steps_of(const HeadSize& head, SizeRule size) const {
    Recipe recipe = job_.recipe;
    recipe.model.size = size;
    if (recipe.length.steps > 0)
      return static_cast<double>(recipe.length.steps) * costs_.heads[0].token_flops / head.token_flops;
    const double tokens =
        CropShapes(job_.training().images, recipe).mean_pixels() / (FrozenEncoder::stride * FrozenEncoder::stride);
    return (1 - CacheFiller::later_views_share) * recipe.length.seconds * rate_ /
           (recipe.batch * tokens * head.token_flops);
  }

 private:
  static double tokens_in(Size canvas) {
    return static_cast<double>(pixel_count(canvas)) / (FrozenEncoder::stride * FrozenEncoder::stride);
  }

  const Job& job_;
  const EncoderCosts& costs_;
  bool on_cpu_;
  bool has_8_bits_ = encodes_in_8_bits(job_, on_cpu_);
  double rate_ = usual_product_rate(job_, on_cpu_);
};

SizeRule with_long_side(const Job& job, int side) { return job.recipe.spec->size.with_sides({side, side}); }

/// The largest that the run is long enough for, at this size.
HeadSize head_for(const Recipe& recipe, const CostModel& costs, SizeRule size) {
  const std::vector<HeadSize>& heads = recipe.spec->encoder->heads;
  const double work = costs.steps_of(heads[0], size) * heads[0].token_flops;
  HeadSize head = heads[0];
  for (const HeadSize& larger : heads) {
    if (work / larger.token_flops >= fewest_head_steps) head = larger;
  }
  return head;
}

/// How many views of each image the cache has for this recipe, allowing for a few new images.
int cached_views(const Job& job, const Recipe& recipe, const CostModel& costs) {
  for (int number = 0; number < most_views; ++number) {
    const double missing = 1 - cached_share(job, recipe, job.training(), number, costs.on_cpu());
    if (missing == 1 || missing > (number > 0 ? 0.25 : std::max(0.0, costs.affordable_views(recipe.model.size)) + 0.1))
      return number;
  }
  return most_views;
}

void choose_size(Job& job, const CostModel& costs, const ViewChoices& chosen) {
  Recipe& recipe = job.recipe;
  const int step = recipe.spec->size.multiple;
  const int wanted = long_side_for_objects(job);
  int side = std::min(wanted, chosen.largest_side);
  // Past the model's usual size, more views are worth more than more tokens.
  const auto fits = [&] {
    return costs.affordable_views(with_long_side(job, side)) >= (side > recipe.spec->size.long_side ? 3 : 1);
  };
  while (recipe.length.seconds > 0 && side > least_long_side && !fits()) side -= step;
  std::string reason = size_reason(side, wanted, chosen.largest_side);
  // A little smaller is worth the time that it saves.
  for (int other = std::min(std::max(wanted, side + step), chosen.largest_side);
       recipe.length.seconds > 0 && other >= std::max(least_long_side, side - step); other -= step) {
    Recipe tried = recipe;
    tried.model.size = with_long_side(job, other);
    if (cached_views(job, tried, costs) == 0) continue;
    side = other;
    reason = "the cache has features of this size already";
    break;
  }
  recipe.model.size = with_long_side(job, side);
  recipe.reasons.push_back(fmt::format("size {}: {}", side, reason));
}

HeadSize choose_head(Job& job, const CostModel& costs, const ViewChoices& chosen) {
  Recipe& recipe = job.recipe;
  const std::vector<HeadSize>& heads = recipe.spec->encoder->heads;
  const HeadSize head = head_for(recipe, costs, recipe.model.size);
  recipe.model.head_width = chosen.head_width.value_or(head.width);
  if (!chosen.head_width) {
    recipe.reasons.push_back(fmt::format("a head of {} channels: {}", head.width,
                                         head.token_flops == heads.back().token_flops
                                             ? "the run is long enough for the largest"
                                             : "a larger one would need a longer run"));
  }
  return head;
}

void choose_count(Job& job, const CostModel& costs, const HeadSize& head, const FeatureCache& cache) {
  Recipe& recipe = job.recipe;
  const SizeRule size = recipe.model.size;
  const double steps = recipe.length.steps > 0 ? static_cast<double>(recipe.length.steps) : costs.steps_of(head, size);
  double view_bytes = 0;
  for (const LabelledImage& image : job.training().images)
    view_bytes += static_cast<double>(encoded_bytes(canvas_for(image.file.size, size), recipe.spec->encoder->channels));
  std::vector<std::pair<double, std::string>> limits{
      {recipe.augmentations == Augmentations{.paste = recipe.augmentations.paste} ? 1 : most_views,
       "more would add nothing"},
      {steps * recipe.batch / crops_per_view / static_cast<double>(job.training().images.size()),
       "the run is too short to use more"}};
  if (recipe.length.seconds > 0) {
    const int cached = cached_views(job, recipe, costs);
    limits.emplace_back(std::ceil(costs.affordable_views(size) - 0.2), "there is no time to compute more");
    if (cached > std::ranges::min(limits).first) limits = {{cached, "the cache has them already"}};
    // Half of it, so that another run's features can stay.
    limits.emplace_back(static_cast<double>(cache.limit_bytes()) / 2 / view_bytes, "the cache has no room for more");
  } else {
    limits.emplace_back(static_cast<double>(8 * gibibyte) / view_bytes, "more would take too much of the disk");
  }
  const auto& [most, reason] = *std::ranges::min_element(limits);
  recipe.views = std::max(1, static_cast<int>(most));
  recipe.reasons.push_back(fmt::format("{} of each image: {}", count_of(recipe.views, "view"), reason));
}

}  // namespace

double usual_product_rate(const Job& job, bool on_cpu) {
  const int threads = job.resources.threads > 0 ? job.resources.threads : available_cpus();
  const int64_t panel = kernels::best_simd_kernels().panel;
  const double core_rate = panel >= 32 ? 115e9 : panel >= 16 ? 85e9 : 20e9;
  // Threads often share a core, and always a power limit.
  return (on_cpu ? core_rate * std::pow(threads, 0.75) : 1e12) * job.resources.team->size();
}

int ample_long_side(const Job& job) {
  constexpr double least_object_side = 1.5 * FrozenEncoder::stride;
  const double small = object_quantile(job.training().images, with_long_side(job, greatest_long_side), 0.2,
                                       [](const Box& box) { return std::sqrt(double{box.area()}); });
  return static_cast<int>(greatest_long_side * least_object_side / std::max(small, least_object_side));
}

int long_side_for_objects(const Job& job) {
  int longest = 0;
  for (const LabelledImage& image : job.training().images)
    longest = std::max({longest, image.file.size.width, image.file.size.height});
  const int most = job.recipe.length.seconds > 0 ? greatest_long_side : greatest_untimed_long_side;
  const int side = std::min(std::max(ample_long_side(job), std::min(longest, usual_long_side)), 2 * longest);
  return job.recipe.spec->size.rounded_up(std::clamp(side, least_long_side, most));
}

std::string size_reason(int side, int wanted, int largest) {
  if (side == wanted) return "it suits the sizes of the objects and the images";
  return fmt::format("the objects would suit {}, but this is what {} allows", wanted,
                     side == largest ? "--fps" : "the time");
}

void choose_views(Job& job, const ViewChoices& chosen, bool on_cpu) {
  Recipe& recipe = job.recipe;
  Team& team = *job.resources.team;
  const CostModel costs(job, on_cpu);
  const FeatureCache cache;
  if (!chosen.size) choose_size(job, costs, chosen);
  recipe.model.size = team.broadcast(recipe.model.size);
  const HeadSize head = choose_head(job, costs, chosen);
  recipe.views = chosen.views.value_or(0);
  if (!chosen.views) choose_count(job, costs, head, cache);
  for (int* value : {&recipe.views, &recipe.model.head_width}) *value = team.broadcast(*value);
}

}  // namespace lanner
