#include "lanner/metrics/differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "lanner/base/units.h"
#include "lanner/metrics/summary.h"

namespace lanner {
namespace {

/// A smaller ratio of two short timings may be another program's doing.
constexpr double clearly_faster = 1.3;
/// On few images any gap is within noise, so a run that is taken for its speed must also have this much of the best AP.
constexpr double close_share = 0.95;

int64_t difference_among(std::span<const FaultyImage* const> runs) {
  std::map<int, size_t> hits_by_object;
  std::vector<int64_t> strays;
  for (const FaultyImage* run : runs) {
    strays.push_back(std::ranges::count(run->marks, -1, &Mark::object));
    for (const Mark& mark : run->marks) {
      if (mark.fate == Fate::hit) ++hits_by_object[mark.object];
    }
  }
  return std::ranges::count_if(hits_by_object, [&](const auto& one) { return one.second < runs.size(); }) +
         std::ranges::max(strays) - std::ranges::min(strays);
}

bool is_clearly_behind(const Contender& one, const Contender& best) {
  if (one.resampled.empty()) return false;
  const auto interval = difference_interval(best.resampled, one.resampled, best.resampled[0].size() - 1);
  return interval && interval->second < 0;
}

bool is_clearly_faster(const Contender& one, const Contender& other) {
  return one.frames_per_second > clearly_faster * other.frames_per_second;
}

std::string times_as_fast(const Contender& fast, const Contender& slow) {
  return fmt::format("{:.1f} times as fast", fast.frames_per_second / slow.frames_per_second);
}

}  // namespace

std::vector<ImageDifference> differing_images(std::span<const Mistakes> runs, size_t most) {
  std::map<int, ImageDifference> by_image;
  for (const Mistakes& run : runs) {
    for (const FaultyImage& image : *run.marked) by_image[image.image_index].by_run.push_back(&image);
  }
  std::vector<ImageDifference> images;
  for (auto& [index, image] : by_image) {
    if (image.by_run.size() < runs.size()) continue;
    image.size = difference_among(image.by_run);
    if (image.size > 0) images.push_back(std::move(image));
  }
  std::ranges::stable_sort(images, std::greater(), &ImageDifference::size);
  images.resize(std::min(images.size(), most));
  return images;
}

Recommendation recommend(std::span<const Contender> runs, std::string_view figure, int64_t images) {
  std::vector<size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t run) { return runs[run].ap; });
  const Contender& best = runs[order[0]];
  if (!best.ap) return {{}, "These images have no labelled object, so they cannot tell which run to take."};
  if (*best.ap == 0) return {{}, "Take none of them: no run finds an object in these images."};

  // Every draw of one image is that image, so its interval says nothing.
  std::vector<size_t> level = order;
  std::erase_if(level, [&](size_t run) { return images > 1 && is_clearly_behind(runs[run], best); });
  std::vector<size_t> close = level;
  std::erase_if(close, [&](size_t run) { return runs[run].ap < close_share * *best.ap; });
  const auto fastest_of = [&](const std::vector<size_t>& some) {
    return std::ranges::max(some, {}, [&](size_t run) { return runs[run].frames_per_second; });
  };
  const auto aps = [&](const Contender& one, const Contender& other) {
    return fmt::format("({} {} against {})", figure, format_metric(one.ap), format_metric(other.ap));
  };
  const std::string noise = "is within noise on " + count_of(images, "image");
  if (const Contender& own = runs[fastest_of(close)]; is_clearly_faster(own, best)) {
    return {fastest_of(close), fmt::format("Take {}: it is {} as {}, and the gap {} {}.", own.name,
                                           times_as_fast(own, best), best.name, aps(own, best), noise)};
  }
  const Contender& next = runs[level.size() > 1 ? level[1] : order[1]];
  std::string sentence =
      fmt::format("Take {}: it beats {} by more than noise {}", best.name, next.name, aps(best, next));
  if (level.size() > 1 && is_clearly_faster(best, next)) {
    sentence = fmt::format("Take {}: it is {} as {}, though the gap {} {}", best.name, times_as_fast(best, next),
                           next.name, aps(best, next), noise);
  } else if (level.size() > 1) {
    sentence =
        fmt::format("Take {}, though {} may be as good: the gap {} {}", best.name, next.name, aps(best, next), noise);
  }
  if (const Contender& own = runs[fastest_of(order)]; is_clearly_faster(own, best))
    sentence += fmt::format(", {} {} is {}", level.size() > 1 ? "and" : "though", own.name, times_as_fast(own, best));
  return {order[0], sentence + "."};
}

}  // namespace lanner
