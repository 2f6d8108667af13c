#include "lanner/metrics/mistakes.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "lanner/geometry/row_rule.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

constexpr double matching_iou = 0.5;
constexpr double tight_iou = 0.75;
constexpr double touching_iou = 0.1;
constexpr size_t worst_images = 8;
constexpr std::array suppressing_ious{0.5, 0.4, 0.3, 0.2};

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
  const TruthObject* first_object = nullptr;  ///< of all images
  const FinerShapes* shapes = nullptr;

  Instance shapes_of(const TruthObject* object) const {
    Instance own{object->class_index, box_from(object->box)};
    if (is_turned()) own.oriented = shapes->true_boxes[object - first_object];
    if (shapes->true_pose) own.pose = shapes->true_pose(object - first_object);
    return own;
  }

  Instance shapes_of(const Judged& one) const {
    Instance own{one.detection.class_index, box_from(one.detection.box)};
    if (is_turned()) own.oriented = shapes->found_boxes[one.position];
    if (shapes->found_pose) own.pose = shapes->found_pose(one.position);
    return own;
  }

  /// Among the objects of all images; -1 stays that.
  int position_of(int object) const { return object < 0 ? -1 : static_cast<int>(objects[object] - first_object); }

  bool is_turned() const { return !shapes->true_boxes.empty(); }

  /// With `within`, the intersection over the detection's own area.
  double overlap_of(const Judged& one, const TruthObject* object, bool within = false) const {
    const double upright = box_iou(one.detection.box, object->box, within);
    if (upright == 0 || !is_turned()) return upright;
    const OrientedBox &own = shapes->found_boxes[one.position], &theirs = shapes->true_boxes[object - first_object];
    return within && own.area() > 0 ? intersection_area(own, theirs) / own.area() : iou(own, theirs);
  }

  /// The object that a detection overlaps most, and by at least `least`, among those that pass the test; or -1.
  template <typename Test>
  int nearest(const Judged& one, double least, const Test& test) const {
    int best = -1;
    for (int i = 0; i < std::ssize(objects); ++i) {
      const double overlap = overlap_of(one, objects[i]);
      if (overlap < least || !test(i)) continue;
      best = i;
      least = overlap;
    }
    return best;
  }

  int64_t hits() const {
    return std::ranges::count_if(found, [](const Judged& one) { return one.object >= 0; });
  }

  /// Of the hits whose points are known; 1 if there is none.
  double least_oks() const {
    const Shape& shape = shape_of(Task::keypoints);
    double least = 1;
    for (const Judged& one : found) {
      if (one.object < 0 || !shapes->found_pose) continue;
      const Instance own = shapes_of(one), truth = shape.as_truth(shapes_of(objects[one.object]), {});
      if (own.pose && truth.pose) least = std::min(least, shape.overlap(own, 0, truth, 0));
    }
    return least;
  }

  /// Also drops the detections that a crowd region excuses.
  void find_hits() {
    std::vector<bool> taken(objects.size());
    for (Judged& one : found) {
      const int own_class = one.detection.class_index;
      one.object = nearest(one, matching_iou, [&](int i) { return !taken[i] && objects[i]->class_index == own_class; });
      if (one.object >= 0) taken[one.object] = true;
    }
    std::erase_if(found, [&](const Judged& one) {
      return one.object < 0 && std::ranges::any_of(
                                   crowds,
                                   [&](const TruthObject* crowd) {
                                     return crowd->class_index == one.detection.class_index &&
                                            overlap_of(one, crowd, true) >= matching_iou;
                                   });
    });
  }
};

/// Matches one image at a time, so that memory grows by only 4 bytes for each detection.
class AllAnswers {
 public:
  AllAnswers(std::span<const TruthObject> truth, ScoredObjects detections, int image_count,
             std::span<const uint8_t> has_row, const FinerShapes& shapes)
      : detections_(detections), positions_(detections.size()) {
    std::iota(positions_.begin(), positions_.end(), 0);
    if (!has_row.empty()) std::erase_if(positions_, [&](uint32_t position) { return has_row[position] == 0; });
    detections.sort_by_image(positions_);
    for (const TruthObject& object : truth) {
      Answers& answers = images_[object.image_index];
      (object.crowd ? answers.crowds : answers.objects).push_back(&object);
    }
    for (int image = 0; image < image_count; ++image) images_[image];
    for (int last = -1; const uint32_t position : positions_) {
      if (const int image = detections[position].image_index; std::exchange(last, image) != image) images_[image];
    }
    for (auto& [image, answers] : images_) {
      answers.first_object = truth.data();
      answers.shapes = &shapes;
    }
  }

  /// With all the detections, or only those that reach their thresholds.
  void for_each_image(const std::optional<Thresholds>& least,
                      const std::function<void(int, const Answers&)>& visit) const {
    auto next = positions_.begin();
    for (const auto& [image, labels] : images_) {
      Answers answers = labels;
      for (; next != positions_.end() && detections_[*next].image_index == image; ++next) {
        const ScoredObject detection = detections_[*next];
        if (!least ||
            detection.score >= (least->by_class.empty() ? least->common : least->by_class[detection.class_index]))
          answers.found.push_back({detection, *next});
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
    for_each_image(std::nullopt, [&](int, const Answers& answers) {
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

constexpr int curve_points = 100;

/// Each class's objects and its F1 curve, for those that have objects.
std::map<int, std::pair<int64_t, std::vector<double>>> f1_curves(const AllAnswers& images) {
  struct Bins {
    int64_t objects = 0;
    std::array<int32_t, curve_points> hits{}, detections{};
  };
  std::map<int, Bins> by_class;
  images.for_each_image(Thresholds{INFINITY}, [&](int, const Answers& answers) {
    for (const TruthObject* object : answers.objects) ++by_class[object->class_index].objects;
  });
  images.for_each_image(std::nullopt, [&](int, const Answers& answers) {
    for (const auto& [detection, position, object] : answers.found) {
      const auto own = by_class.find(detection.class_index);
      if (own == by_class.end()) continue;
      const auto bin = static_cast<size_t>(std::clamp(detection.score * curve_points, 0.0, curve_points - 1.0));
      ++own->second.detections.at(bin);
      own->second.hits.at(bin) += object >= 0 ? 1 : 0;
    }
  });
  std::map<int, std::pair<int64_t, std::vector<double>>> curves;
  for (const auto& [index, bins] : by_class) {
    std::vector<double> curve(curve_points);
    double hits = 0;
    auto all = static_cast<double>(bins.objects);
    for (size_t bin = curve_points; bin-- > 0;)
      curve[bin] = 2 * (hits += bins.hits.at(bin)) / (all += bins.detections.at(bin));
    curves[index] = {bins.objects, std::move(curve)};
  }
  return curves;
}

double threshold_near_best(const std::vector<double>& f1, int64_t objects, double common) {
  constexpr double as_good = 0.01;
  constexpr double objects_for_half_way = 5;
  const auto best = std::ranges::max_element(f1);
  const auto is_worse = [&](double value) { return value < *best - as_good; };
  if (!(common >= 0 && common < 1) || !is_worse(f1[static_cast<size_t>(common * curve_points)])) return common;
  const auto low = std::find_if(std::reverse_iterator(best), f1.rend(), is_worse).base() - f1.begin();
  const auto high = std::find_if(best, f1.end(), is_worse) - 1 - f1.begin();
  const auto count = static_cast<double>(objects);
  const double own = static_cast<double>(low + high) / (2 * curve_points);
  return std::round(std::lerp(common, own, count / (count + objects_for_half_way)) * 1000) / 1000;
}

double class_threshold(const std::vector<double>& f1, int64_t objects, double common, bool of_probabilities) {
  // Of true probabilities, F1 is best from half its own value up. A threshold far below that has only fitted a few
  // lucky hits.
  return std::max(threshold_near_best(f1, objects, common), of_probabilities ? std::ranges::max(f1) / 3 : -INFINITY);
}

/// Keeps the worst images, within Mistakes' limits. Of two with as many mistakes, the worse has the poorer points.
class MarkedImages {
 public:
  void add(FaultyImage image, double least_oks) {
    constexpr size_t most_in_one = 2000;
    image.marks.resize(std::min(image.marks.size(), most_in_one));
    image.marks.shrink_to_fit();
    marks_ += image.marks.size();
    const std::pair merit(-image.mistakes, least_oks);
    images_.emplace(merit, std::move(image));
    for (; images_.size() > Mistakes::most_marked_images || marks_ > Mistakes::most_marks;)
      marks_ -= images_.extract(std::prev(images_.end())).mapped().marks.size();
  }

  std::vector<FaultyImage> take() {
    std::vector<FaultyImage> images;
    for (auto& [merit, image] : images_) images.push_back(std::move(image));
    return images;
  }

 private:
  std::multimap<std::pair<int64_t, double>, FaultyImage> images_;
  size_t marks_ = 0;
};

Mark mark_of(Fate fate, Instance shapes, double score, int object) {
  Mark mark{fate, shapes.class_index, shapes.box, static_cast<float>(score), object};
  if (shapes.oriented || shapes.pose || has_mask(shapes.mask))
    mark.shapes = std::make_shared<Instance>(std::move(shapes));
  return mark;
}

using Cells = std::map<std::pair<int, int>, int64_t>;

/// What became of one image's detections and objects.
struct Fates {
  std::vector<Mark> marks;
  std::vector<Fate> of_objects;
  int64_t second_classes = 0;
};

Fates fates_of(const Answers& answers, Cells& cells) {
  Fates fates{.of_objects = std::vector(answers.objects.size(), Fate::missed)};
  for (const Judged& one : answers.found) {
    if (one.object >= 0) fates.of_objects[one.object] = Fate::hit;
  }
  const auto answered = [&](int i) { return fates.of_objects[i] != Fate::missed; };
  for (const Judged& one : answers.found) {
    const ScoredObject& detection = one.detection;
    const auto is_same = [&](int i) { return answers.objects[i]->class_index == detection.class_index; };
    const int other = answers.nearest(one, matching_iou, [&](int i) { return !answered(i) && !is_same(i); });
    const int near = answers.nearest(one, touching_iou, [&](int i) { return !answered(i) && is_same(i); });
    const int repeated = answers.nearest(one, matching_iou, answered);
    const auto holds_it = [&](int i) {
      return answered(i) && is_same(i) && answers.overlap_of(one, answers.objects[i], true) >= matching_iou;
    };
    const Fate fate = one.object >= 0                          ? Fate::hit
                      : other >= 0                             ? Fate::confused
                      : repeated >= 0                          ? Fate::duplicate
                      : near >= 0                              ? Fate::misplaced
                      : answers.nearest(one, 0, holds_it) >= 0 ? Fate::duplicate
                                                               : Fate::false_alarm;
    fates.second_classes += fate == Fate::duplicate && repeated >= 0 && !is_same(repeated) ? 1 : 0;
    const int labelled = fate == Fate::hit        ? detection.class_index
                         : fate == Fate::confused ? answers.objects[other]->class_index
                                                  : -1;
    ++cells[{labelled, detection.class_index}];
    if (fate == Fate::misplaced) ++cells[{detection.class_index, -1}];
    const int object = fate == Fate::confused ? other : fate == Fate::misplaced ? near : one.object;
    if (object >= 0) fates.of_objects[object] = fate;
    Instance shapes = answers.shapes_of(one);
    if (answers.shapes->found_mask) shapes.mask = answers.shapes->found_mask(one.position);
    fates.marks.push_back(mark_of(fate, std::move(shapes), detection.score, answers.position_of(object)));
  }
  for (int i = 0; i < std::ssize(answers.objects); ++i) {
    if (answered(i)) continue;
    ++cells[{answers.objects[i]->class_index, -1}];
    fates.marks.push_back(mark_of(Fate::missed, answers.shapes_of(answers.objects[i]), 0, answers.position_of(i)));
  }
  return fates;
}

void add_small_objects(Mistakes& mistakes, const Answers& answers, const Fates& fates, double scale) {
  for (size_t i = 0; i < answers.objects.size(); ++i) {
    const TruthObject* object = answers.objects[i];
    const CocoBox box = answers.is_turned() ? coco_box(answers.shapes_of(object).oriented->unturned()) : object->box;
    const double side = scale * std::min(box.width, box.height);
    if (side >= Mistakes::small_side) continue;
    ++mistakes.small_objects;
    mistakes.small_confused += fates.of_objects[i] == Fate::confused ? 1 : 0;
    if (fates.of_objects[i] == Fate::hit) {
      ++mistakes.small_hits;
    } else {
      mistakes.small_lost_side +=
          (side - mistakes.small_lost_side) / static_cast<double>(mistakes.small_objects - mistakes.small_hits);
    }
  }
}

/// Adds an image's rows, or with a `sign` of -1 takes them away.
void add_rows(RowChange& change, const Answers& answers, int sign) {
  change.hits += sign * answers.hits();
  change.others += sign * (std::ssize(answers.found) - answers.hits());
}

RowChange with_threshold(const AllAnswers& images, const Mistakes& now, double threshold) {
  RowChange change{std::round(100 * threshold) / 100, -now.count(Fate::hit), now.count(Fate::hit) - now.detections()};
  images.for_each_image(Thresholds{change.value}, [&](int, const Answers& answers) { add_rows(change, answers, 1); });
  return change;
}

RowChange with_best_iou(const AllAnswers& images, const Thresholds& thresholds) {
  std::vector<RowChange> changes(1);
  for (const double limit : suppressing_ious) changes.push_back({limit});
  images.for_each_image(thresholds, [&](int, const Answers& answers) {
    std::vector<Instance> found;
    for (const Judged& one : answers.found) found.push_back(answers.shapes_of(one));
    for (RowChange& change : std::span(changes).subspan(1)) {
      const std::vector<bool> has_row = gets_a_row(found, {.across_classes = false, .class_iou = change.value});
      if (std::ranges::count(has_row, false) == 0) continue;
      Answers rest{answers.objects, answers.crowds, {}, answers.first_object, answers.shapes};
      for (size_t i = 0; i < found.size(); ++i) {
        if (has_row[i]) rest.found.push_back(answers.found[i]);
      }
      rest.find_hits();
      add_rows(change, rest, 1);
      add_rows(change, answers, -1);
    }
  });
  return std::ranges::max(changes, {}, [](const RowChange& change) { return change.hits - change.others; });
}

double share_of(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

double Mistakes::precision() const { return share_of(count(Fate::hit), detections()); }
double Mistakes::recall() const { return share_of(count(Fate::hit), objects()); }
double Mistakes::f1() const { return share_of(2 * count(Fate::hit), detections() + objects()); }

Metric ClassPoint::precision() const { return detections > 0 ? Metric(share_of(hits, detections)) : std::nullopt; }
Metric ClassPoint::recall() const { return objects > 0 ? Metric(share_of(hits, objects)) : std::nullopt; }

Mistakes find_mistakes(std::span<const TruthObject> truth, ScoredObjects detections, std::span<const double> scales,
                       const MistakeOptions& options) {
  const AllAnswers images(truth, detections, options.image_count, options.has_row, options.shapes);
  const std::optional<double> best = images.best_threshold();
  Mistakes mistakes{options.given ? options.given->common : best};
  Thresholds thresholds = options.given.value_or(Thresholds{mistakes.threshold.value_or(usual_threshold)});
  thresholds.by_class.resize(options.class_count, thresholds.common);
  mistakes.classes.resize(options.class_count);
  mistakes.counts_by_image.resize(options.image_count);
  for (const auto& [index, own] : options.class_count > 0 ? f1_curves(images) : decltype(f1_curves(images))()) {
    const auto& [objects, curve] = own;
    if (!options.given)
      thresholds.by_class[index] = class_threshold(curve, objects, thresholds.common, options.has_probabilities);
    if (options.given && best)
      mistakes.classes[index].best_threshold = class_threshold(curve, objects, *best, options.has_probabilities);
    mistakes.classes[index].objects = objects;
    for (const double f1 : curve)
      mistakes.classes[index].f1_percents.push_back(static_cast<uint8_t>(std::lround(100 * f1)));
  }
  for (int index = 0; index < options.class_count; ++index)
    mistakes.classes[index].threshold = thresholds.by_class[index];
  Cells cells;
  int64_t tight = 0;
  int64_t miscounted = 0;
  int64_t image_count = 0;
  MarkedImages marked;
  images.for_each_image(thresholds, [&](int image, const Answers& answers) {
    miscounted += std::abs(std::ssize(answers.found) - std::ssize(answers.objects));
    ++image_count;
    for (const Judged& one : answers.found)
      tight += one.object >= 0 && answers.overlap_of(one, answers.objects[one.object]) >= tight_iou ? 1 : 0;
    Fates fates = fates_of(answers, cells);
    mistakes.second_classes += fates.second_classes;
    if (!scales.empty()) add_small_objects(mistakes, answers, fates, scales[image]);
    FaultyImage faulty{.image_index = image, .marks = std::move(fates.marks)};
    for (const Mark& mark : faulty.marks) {
      ++mistakes.counts.at(static_cast<size_t>(mark.fate));
      faulty.mistakes += mark.fate == Fate::hit ? 0 : 1;
      if (options.image_count > 0) ++mistakes.counts_by_image[image].at(static_cast<size_t>(mark.fate));
      if (options.class_count == 0) continue;
      ClassPoint& own = mistakes.classes[mark.class_index];
      own.hits += mark.fate == Fate::hit ? 1 : 0;
      own.misplaced += mark.fate == Fate::misplaced ? 1 : 0;
      own.duplicates += mark.fate == Fate::duplicate ? 1 : 0;
      own.detections += mark.fate == Fate::missed ? 0 : 1;
    }
    marked.add(std::move(faulty), answers.least_oks());
  });
  mistakes.marked = std::make_shared<const std::vector<FaultyImage>>(marked.take());
  for (const FaultyImage& image : *mistakes.marked) {
    if (image.mistakes > 0 && mistakes.worst.size() < worst_images) mistakes.worst.push_back(image);
  }
  for (const auto& [classes, count] : cells) mistakes.confusion.push_back({classes.first, classes.second, count});
  mistakes.tight_share = share_of(tight, mistakes.count(Fate::hit));
  mistakes.count_error = share_of(miscounted, image_count);
  const double common = thresholds.common;
  if (best) mistakes.lower_threshold = with_threshold(images, mistakes, *best < common ? *best : common / 2);
  if (best > common) mistakes.higher_threshold = with_threshold(images, mistakes, *best);
  if (mistakes.count(Fate::duplicate) > 0) mistakes.lower_iou = with_best_iou(images, thresholds);
  return mistakes;
}

void for_each_verdict(std::span<const TruthObject> truth, ScoredObjects detections, std::span<const uint8_t> has_row,
                      const std::function<void(const ScoredObject&, bool)>& take, const FinerShapes& shapes) {
  AllAnswers(truth, detections, 0, has_row, shapes).for_each_image(std::nullopt, [&](int, const Answers& answers) {
    for (const Judged& one : answers.found) take(one.detection, one.object >= 0);
  });
}

Json mistakes_json(const Mistakes& mistakes) {
  Json json{
      {"threshold", or_null(mistakes.threshold)}, {"precision", mistakes.precision()}, {"recall", mistakes.recall()}};
  for (size_t i = 0; i < fate_names.size(); ++i) json[std::string(fate_names.at(i))] = mistakes.counts.at(i);
  return json;
}

}  // namespace lanner
