#include "lanner/metrics/mistakes.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

namespace lanner {
namespace {

constexpr double matching_iou = 0.5;
constexpr double tight_iou = 0.75;
constexpr double touching_iou = 0.1;
constexpr size_t worst_images = 8;

struct Judged {
  ScoredObject detection;
  uint32_t position = 0;  ///< in the list
  int object = -1;        ///< the one that it hits
};

/// One image's objects and detections. Detections come best first, so a threshold keeps the hits of those above it.
class Answers {
 public:
  std::vector<const TruthObject*> objects;
  std::vector<const TruthObject*> crowds;
  std::vector<Judged> found;

  /// The object that a detection overlaps most, and by at least `least`, among those that pass the test; or -1.
  template <typename Test>
  int nearest(const ScoredObject& detection, double least, const Test& test) const {
    int best = -1;
    for (int i = 0; i < std::ssize(objects); ++i) {
      const double overlap = box_iou(detection.box, objects[i]->box, false);
      if (overlap < least || !test(i)) continue;
      best = i;
      least = overlap;
    }
    return best;
  }

  /// Also drops the detections that a crowd region excuses.
  void find_hits() {
    std::vector<bool> taken(objects.size());
    for (auto& [detection, position, object] : found) {
      const int own_class = detection.class_index;
      object =
          nearest(detection, matching_iou, [&](int i) { return !taken[i] && objects[i]->class_index == own_class; });
      if (object >= 0) taken[object] = true;
    }
    std::erase_if(found, [&](const Judged& one) {
      return one.object < 0 && std::ranges::any_of(
                                   crowds,
                                   [&](const TruthObject* crowd) {
                                     return crowd->class_index == one.detection.class_index &&
                                            box_iou(one.detection.box, crowd->box, true) >= matching_iou;
                                   });
    });
  }
};

/// Matches one image at a time, so that memory grows by only 4 bytes for each detection.
class AllAnswers {
 public:
  AllAnswers(std::span<const TruthObject> truth, ScoredObjects detections)
      : detections_(detections), positions_(detections.size()) {
    std::iota(positions_.begin(), positions_.end(), 0);
    detections.sort_by_image(positions_);
    for (const TruthObject& object : truth) {
      Answers& answers = images_[object.image_index];
      (object.crowd ? answers.crowds : answers.objects).push_back(&object);
    }
    for (int last = -1; const uint32_t position : positions_) {
      if (const int image = detections[position].image_index; std::exchange(last, image) != image) images_[image];
    }
  }

  void for_each_image(double least_score, const std::function<void(int, const Answers&)>& visit) const {
    auto next = positions_.begin();
    for (const auto& [image, labels] : images_) {
      Answers answers = labels;
      for (; next != positions_.end() && detections_[*next].image_index == image; ++next) {
        if (detections_[*next].score >= least_score) answers.found.push_back({detections_[*next], *next});
      }
      answers.find_hits();
      visit(image, answers);
    }
  }

  /// Midway between the last score that the best F1 keeps and the first that it drops.
  std::optional<double> best_threshold() const {
    // F1 can be at its best only at the score of a hit.
    struct Level {
      double score = 0;
      int64_t kept = 0;  ///< the detections from this score up to the level above
      std::optional<double> highest_kept;
    };
    std::vector<Level> levels;
    std::vector<bool> counts(detections_.size());
    double objects = 0;
    for_each_image(-std::numeric_limits<double>::infinity(), [&](int, const Answers& answers) {
      objects += static_cast<double>(answers.objects.size());
      for (const Judged& one : answers.found) {
        counts[one.position] = true;
        if (one.object >= 0) levels.push_back({one.detection.score});
      }
    });
    std::ranges::sort(levels, std::greater(), &Level::score);
    levels.push_back({-std::numeric_limits<double>::infinity()});
    for (size_t i = 0; i < detections_.size(); ++i) {
      if (!counts[i]) continue;
      Level& level = *std::ranges::lower_bound(levels, detections_[i].score, std::greater(), &Level::score);
      ++level.kept;
      level.highest_kept = std::max(level.highest_kept, std::optional(detections_[i].score));
    }
    std::optional<double> threshold;
    double best = 0;
    double kept = 0;
    for (size_t hits = 1; hits < levels.size(); ++hits) {
      const double score = levels[hits - 1].score;
      kept += static_cast<double>(levels[hits - 1].kept);
      if (const double f1 = 2 * static_cast<double>(hits) / (kept + objects); levels[hits].score < score && f1 > best) {
        best = f1;
        threshold = (score + levels[hits].highest_kept.value_or(std::min(0.0, score - 1e-9))) / 2;
      }
    }
    return threshold;
  }

 private:
  ScoredObjects detections_;
  std::vector<uint32_t> positions_;
  std::map<int, Answers> images_;  ///< with no detections
};

Mark mark_of(Fate fate, int class_index, const CocoBox& box, double score) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  return {fate,
          class_index,
          {narrow(box.x), narrow(box.y), narrow(box.x + box.width), narrow(box.y + box.height)},
          narrow(score)};
}

using Cells = std::map<std::pair<int, int>, int64_t>;

std::vector<Mark> marks_of(const Answers& answers, Cells& cells) {
  std::vector<bool> answered(answers.objects.size());
  for (const Judged& one : answers.found) {
    if (one.object >= 0) answered[one.object] = true;
  }
  std::vector<Mark> marks;
  for (const Judged& one : answers.found) {
    const ScoredObject& detection = one.detection;
    const auto is_same = [&](int i) { return answers.objects[i]->class_index == detection.class_index; };
    const int other = answers.nearest(detection, matching_iou, [&](int i) { return !answered[i] && !is_same(i); });
    const int near = answers.nearest(detection, touching_iou, [&](int i) { return !answered[i] && is_same(i); });
    const bool repeats = answers.nearest(detection, matching_iou, [&](int i) -> bool { return answered[i]; }) >= 0;
    const Fate fate = one.object >= 0 ? Fate::hit
                      : other >= 0    ? Fate::confused
                      : repeats       ? Fate::duplicate
                      : near >= 0     ? Fate::misplaced
                                      : Fate::false_alarm;
    const int labelled = fate == Fate::hit        ? detection.class_index
                         : fate == Fate::confused ? answers.objects[other]->class_index
                                                  : -1;
    ++cells[{labelled, detection.class_index}];
    if (fate == Fate::misplaced) ++cells[{detection.class_index, -1}];
    if (fate == Fate::confused || fate == Fate::misplaced) answered[fate == Fate::confused ? other : near] = true;
    marks.push_back(mark_of(fate, detection.class_index, detection.box, detection.score));
  }
  for (size_t i = 0; i < answered.size(); ++i) {
    if (answered[i]) continue;
    ++cells[{answers.objects[i]->class_index, -1}];
    marks.push_back(mark_of(Fate::missed, answers.objects[i]->class_index, answers.objects[i]->box, 0));
  }
  return marks;
}

double share_of(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

double Mistakes::precision() const { return share_of(count(Fate::hit), detections()); }
double Mistakes::recall() const { return share_of(count(Fate::hit), objects()); }

Mistakes find_mistakes(std::span<const TruthObject> truth, ScoredObjects detections, std::span<const double> scales) {
  const AllAnswers images(truth, detections);
  Mistakes mistakes{images.best_threshold()};
  const double threshold = mistakes.threshold.value_or(usual_threshold);
  const auto is_small = [&](const TruthObject* object) {
    return !scales.empty() &&
           std::min(object->box.width, object->box.height) * scales[object->image_index] < Mistakes::small_side;
  };
  Cells cells;
  int64_t tight = 0;
  images.for_each_image(threshold, [&](int image, const Answers& answers) {
    mistakes.small_objects += std::ranges::count_if(answers.objects, is_small);
    for (const auto& [detection, position, object] : answers.found) {
      if (object < 0) continue;
      mistakes.small_hits += is_small(answers.objects[object]) ? 1 : 0;
      tight += box_iou(detection.box, answers.objects[object]->box, false) >= tight_iou ? 1 : 0;
    }
    FaultyImage faulty{.image_index = image, .marks = marks_of(answers, cells)};
    for (const Mark& mark : faulty.marks) {
      ++mistakes.counts.at(static_cast<size_t>(mark.fate));
      faulty.mistakes += mark.fate == Fate::hit ? 0 : 1;
    }
    if (faulty.mistakes == 0) return;
    auto& worst = mistakes.worst;
    const auto place = std::ranges::upper_bound(worst, faulty.mistakes, std::greater(), &FaultyImage::mistakes);
    worst.insert(place, std::move(faulty));
    if (worst.size() > worst_images) worst.pop_back();
  });
  for (const auto& [classes, count] : cells) mistakes.confusion.push_back({classes.first, classes.second, count});
  mistakes.tight_share = share_of(tight, mistakes.count(Fate::hit));
  return mistakes;
}

Json mistakes_json(const Mistakes& mistakes) {
  Json json{{"threshold", mistakes.threshold ? Json(*mistakes.threshold) : Json()},
            {"precision", mistakes.precision()},
            {"recall", mistakes.recall()}};
  for (size_t i = 0; i < fate_names.size(); ++i) json[std::string(fate_names.at(i))] = mistakes.counts.at(i);
  return json;
}

}  // namespace lanner
