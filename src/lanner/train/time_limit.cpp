#include "lanner/train/time_limit.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

#include "lanner/base/units.h"
#include "lanner/train/cache_filler.h"

namespace lanner {
namespace {

/// The images' indices. Those that bring a new class come first, and the rest follow their bytes.
std::vector<size_t> fair_order(const Split& split) {
  std::vector<size_t> order(split.images.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return split.images[i].content_hash; });
  std::set<int> classes;
  std::vector<bool> brings_a_class(order.size());
  for (const size_t i : order) {
    for (const Instance& object : split.images[i].objects) {
      if (!object.crowd && classes.insert(object.class_index).second) brings_a_class[i] = true;
    }
  }
  std::ranges::stable_partition(order, [&](size_t i) { return brings_a_class[i]; });
  return order;
}

/// Below this, figures and thresholds would mean little.
int64_t fewest_to_judge(const Split& split) {
  constexpr int64_t enough_images = 20;
  constexpr int64_t enough_objects = 500;
  int64_t images = 0;
  int64_t objects = 0;
  for (const size_t i : fair_order(split)) {
    objects += std::ssize(split.images[i].objects);
    if (++images == enough_images || objects >= enough_objects) break;
  }
  return images;
}

[[noreturn]] void refuse_time(double limit, const Overheads& overheads, double training, double judging) {
  // The next try will not take just as long.
  const double least = std::ceil(1.2 * (overheads.spent_seconds + training + judging) + 1);
  fail(
      Failure::machine, "time-too-short",
      fmt::format("this run cannot end within {}: its check and plan took {}, its first steps and checkpoints need {}, "
                  "and its evaluation and report {}",
                  format_seconds(limit), format_seconds(overheads.spent_seconds), format_seconds(training),
                  format_seconds(judging)),
      fmt::format("give {} or more; a good model needs much more than that least time", time_option(least)));
}

}  // namespace

std::string time_option(double seconds) {
  return seconds > 300 ? fmt::format("--time {:.0f}m", std::ceil(seconds / 60))
                       : fmt::format("--time {:.0f}s", std::ceil(seconds));
}

int64_t images_to_judge(const Job& job, const SampleSource& samples, const Forecast& forecast,
                        const Overheads& overheads, bool on_cpu) {
  const double limit = job.recipe.length.seconds;
  const auto uncached = [&](const Split& split) { return samples.unprepared_share(job, split, on_cpu); };
  const auto training_images = static_cast<double>(job.training().images.size());
  const double training = forecast.first_views_seconds * uncached(job.training()) *
                              std::min(1.0, CacheFiller::fewest_views / training_images) +
                          3 * forecast.step_seconds + 7 * overheads.saving_seconds + 1.5;
  int64_t count = 0;
  double judging = 0;
  if (const Split* validation = job.validation()) {
    const int64_t all = std::ssize(job.judged().images);
    const double whole = forecast.validation_views_seconds * uncached(*validation) + 1.6 * forecast.evaluation_seconds +
                         overheads.closing_seconds;
    const double affordable = CacheFiller::validation_share * (limit - overheads.spent_seconds - training) / whole;
    count = std::max<int64_t>(std::llround(std::clamp(affordable, 0.0, 1.0) * static_cast<double>(all)),
                              fewest_to_judge(job.judged()));
    judging = whole * static_cast<double>(count) / static_cast<double>(all);
  }
  if (overheads.spent_seconds + training + judging > limit) refuse_time(limit, overheads, training, judging);
  return count;
}

void judge_only(int64_t count, Job& job, Forecast& forecast, const Observer& observer) {
  if (count == 0 || job.validation() == nullptr || count >= std::ssize(job.judged().images)) return;
  const Split& whole = job.judged();
  std::vector<size_t> chosen = fair_order(whole);
  chosen.resize(count);
  std::ranges::sort(chosen);
  auto part = std::make_shared<ValidationPart>(Split{whole.name}, Split{whole.name});
  for (const size_t i : chosen) {
    part->images.images.push_back(whole.images[i]);
    if (job.tiles == nullptr) continue;
    for (size_t window = job.tiles->firsts[i]; window < job.tiles->firsts[i + 1]; ++window) {
      part->tile_images.images.push_back(job.validation()->images[window]);
      part->tiles.windows.push_back(job.tiles->windows[window]);
    }
    part->tiles.firsts.push_back(part->tiles.windows.size());
  }
  if (job.tiles != nullptr) {
    part->tiles.whole = &part->images;
    part->tiles.side = job.tiles->side;
    job.tiles = &part->tiles;
  }
  job.part = std::move(part);
  const double share = static_cast<double>(count) / static_cast<double>(whole.images.size());
  forecast.evaluation_seconds *= share;
  forecast.encoding_seconds -= (1 - share) * forecast.validation_views_seconds;
  forecast.validation_views_seconds *= share;
  observer.diagnostic(
      {.code = "judged-in-part",
       .severity = Severity::note,
       .count = count,
       .message = fmt::format("to keep to its time, the run's figures are of {} of the {}", format_count(count),
                              count_of(std::ssize(whole.images), "validation image")),
       .help = "`lanner eval RUN` judges them all"});
}

}  // namespace lanner
