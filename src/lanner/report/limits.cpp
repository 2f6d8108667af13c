#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "lanner/base/units.h"
#include "lanner/report/parts.h"

namespace lanner::report {
namespace {

/// A class with fewer training objects than this has too little data, if it also does badly.
constexpr int64_t few_objects = 100;
/// A rate among fewer objects than this is nothing to compare with.
constexpr double few_to_compare = 10;
/// From here on, little is left to learn.
constexpr double high_ap = 0.9;

/// A limit, with about the number of mistakes that mending it would remove.
struct Cause {
  double cost = 0;
  Limit limit;
};

double as_real(int64_t count) { return static_cast<double>(count); }

/// Some objects, and those of them that are not hit.
struct ErrorCounts {
  double objects = 0;
  double unlocated = 0;  ///< missed or misplaced
  double confused = 0;

  double total() const { return unlocated + confused; }
};

ErrorCounts all_errors(const Mistakes& mistakes) {
  return {as_real(mistakes.objects()), as_real(mistakes.count(Fate::missed) + mistakes.count(Fate::misplaced)),
          as_real(mistakes.count(Fate::confused))};
}

bool has_others(const ErrorCounts& group, const ErrorCounts& all) {
  return all.objects - group.objects >= few_to_compare;
}

/// A group's errors beyond what the others' rates would give. With no others, all that is unlocated is put down to it.
ErrorCounts excess_of(const ErrorCounts& group, const ErrorCounts& all) {
  if (!has_others(group, all)) return {group.objects, group.unlocated};
  const double ratio = group.objects / (all.objects - group.objects);
  return {group.objects, std::max(0.0, group.unlocated - ratio * (all.unlocated - group.unlocated)),
          std::max(0.0, group.confused - ratio * (all.confused - group.confused))};
}

ErrorCounts small_errors(const Mistakes& mistakes) {
  return {as_real(mistakes.small_objects),
          as_real(mistakes.small_objects - mistakes.small_hits - mistakes.small_confused),
          as_real(mistakes.small_confused)};
}

Limit too_small(const Mistakes& mistakes, const Background& background) {
  // An object that is still small after the change is still lost.
  const double side = mistakes.small_lost_side;
  const double factor = side > 0 ? std::ceil(Mistakes::small_side / side) : 2;
  return {"too-small", "Too small a size.",
          fmt::format(
              "At size {0}, {1} a side under {2} pixels, and the model finds {3} of them. Train with {4:.0f} times the "
              "--size; or at this size, with --tile, on parts 1/{4:.0f} as wide.",
              background.size, count_of(mistakes.small_objects, "object has", "objects have"), Mistakes::small_side,
              format_count(mistakes.small_hits), factor)};
}

/// Of each class with few training objects. Where some class has enough, one with over half as many does too.
std::map<int, ErrorCounts> rare_class_errors(const Mistakes& mistakes, const Background& background) {
  if (background.training_objects.empty()) return {};
  const int64_t most = std::ranges::max(background.training_objects);
  const int64_t enough = most < few_objects ? few_objects : std::min(few_objects, most / 2);
  std::map<int, ErrorCounts> by_class;
  for (const auto& [labelled, detected, count] : mistakes.confusion) {
    if (labelled < 0 || background.training_objects[labelled] >= enough) continue;
    ErrorCounts& own = by_class[labelled];
    own.objects += as_real(count);
    if (detected != labelled) (detected < 0 ? own.unlocated : own.confused) += as_real(count);
  }
  return by_class;
}

ErrorCounts sum_of(const std::map<int, ErrorCounts>& by_class) {
  ErrorCounts sum;
  for (const auto& [index, own] : by_class)
    sum = {sum.objects + own.objects, sum.unlocated + own.unlocated, sum.confused + own.confused};
  return sum;
}

Limit too_little_data(const std::map<int, ErrorCounts>& by_class, const Background& background) {
  constexpr size_t most_named = 8;
  std::vector<int> losing;
  for (const auto& [index, own] : by_class) {
    if (own.total() > 0) losing.push_back(index);
  }
  std::ranges::stable_sort(losing, std::greater(), [&](int index) { return by_class.at(index).total(); });
  std::vector<std::string> named;
  for (const int index : std::span(losing).first(std::min(losing.size(), most_named)))
    named.push_back(fmt::format("{} ({})", background.class_names[index], background.training_objects[index]));
  const ErrorCounts sum = sum_of(by_class);
  return {
      "too-little-data", "Too little data.",
      fmt::format("The model finds {} of {} of classes with few training objects. Label more of {}{}; `lanner "
                  "predict --labels` drafts the labels.",
                  format_count(std::llround(sum.objects - sum.total())), count_of(std::llround(sum.objects), "object"),
                  fmt::join(named, ", "), losing.size() > named.size() ? " and others" : "")};
}

Limit missed(const Mistakes& mistakes) {
  std::string advice =
      fmt::format("The model misses {} of {}. Add images like those in which they lie, or train for longer.",
                  format_count(mistakes.count(Fate::missed)), count_of(mistakes.objects(), "object"));
  // Only where that mends a fair part of it, and not at any price.
  if (const auto& [threshold, hits, others] = mistakes.lower_threshold;
      10 * hits >= std::max<int64_t>(1, mistakes.count(Fate::missed)) && others <= 10 * hits) {
    advice += fmt::format(" --threshold {} finds {} more, and adds {}.", threshold, format_count(hits),
                          count_of(std::max<int64_t>(0, others), "wrong detection"));
  }
  return {"missed", "Missed objects.", advice};
}

constexpr std::string_view tightening =
    "Check that the labels are tight, and all drawn by one rule. If they are, train for longer.";

Limit misplaced(const Mistakes& mistakes) {
  return {
      "misplaced", "Misplaced boxes.",
      fmt::format("For {} of {}, the box has the right class but overlaps by under half. {}",
                  format_count(mistakes.count(Fate::misplaced)), count_of(mistakes.objects(), "object"), tightening)};
}

Cause loose(const Mistakes& mistakes) {
  const int64_t count = std::llround((1 - mistakes.tight_share) * as_real(mistakes.count(Fate::hit)));
  // A loose hit is wrong at about half of AP's thresholds; some of that is the labels' own looseness.
  return {as_real(count) / 4,
          {"loose", "Loose boxes.",
           fmt::format("For {} of {} found, the box overlaps by under three quarters. {}", format_count(count),
                       count_of(mistakes.count(Fate::hit), "object"), tightening)}};
}

Limit confused(const Mistakes& mistakes, const std::vector<std::string>& names) {
  Confusion worst;
  for (const Confusion& cell : mistakes.confusion) {
    if (cell.labelled >= 0 && cell.detected >= 0 && cell.labelled != cell.detected && cell.count > worst.count)
      worst = cell;
  }
  if (worst.count == 0) return {};
  return {
      "confused", "Confused classes.",
      fmt::format("The place is right but the class is wrong for {}, most often \"{}\" taken for \"{}\" ({}). Check "
                  "that those two are labelled consistently, add examples of both, or merge them with --class-map.",
                  count_of(mistakes.count(Fate::confused), "object"), names[worst.labelled], names[worst.detected],
                  count_of(worst.count, "time"))};
}

/// Tells of an option's value, if the wrong detections that it drops outnumber the hits, by a fair part of `to_mend`.
std::string dropping(std::string_view option, const RowChange& change, int64_t to_mend) {
  if (10 * (change.hits - change.others) < std::max<int64_t>(1, to_mend)) return "";
  return fmt::format(" {} {} drops {} and {}.", option, change.value, count_of(-change.others, "wrong detection"),
                     count_of(std::max<int64_t>(0, -change.hits), "right one"));
}

Limit duplicates(const Mistakes& mistakes) {
  const int64_t count = mistakes.count(Fate::duplicate);
  std::string advice = count_of(count, "detection lies", "detections lie") + " on an object that has another";
  if (2 * mistakes.second_classes > count) {
    advice += fmt::format(
        ", {} of them with a second class. Check that like objects always have the same class, or merge classes that "
        "mean the same with --class-map.",
        format_count(mistakes.second_classes));
  } else {
    advice += ". Check that each object has one label, around all of it, and none for its parts.";
  }
  return {"duplicates", "Duplicates.",
          advice + dropping("`lanner predict` with --iou", mistakes.lower_iou, count) +
              dropping("--threshold", mistakes.higher_threshold, count)};
}

Limit false_alarms(const Mistakes& mistakes) {
  const int64_t count = mistakes.count(Fate::false_alarm);
  return {"false-alarms", "False alarms.",
          fmt::format("{} no label.{} If there are real objects there, label them, as `lanner audit` helps to; if not, "
                      "add images of those backgrounds, with empty labels.",
                      count_of(count, "detection matches", "detections match"),
                      dropping("--threshold", mistakes.higher_threshold, count))};
}

/// The other causes are all counted on boxes.
Cause poor_masks(const Evaluation& evaluation) {
  if (!has_masks(evaluation.main_shape().task) || !evaluation.main().ap50()) return {};
  const Metric of_boxes = evaluation.boxes().ap50();
  const Metric of_masks = evaluation.main().ap50();
  return {(of_boxes.value_or(0) - *of_masks) * as_real(evaluation.main().objects),
          {"poor-masks", "Poor masks.",
           fmt::format("AP50 is {} for boxes, but {} for masks. Check that the outlines follow the objects. If they "
                       "do, train for longer.",
                       format_metric(of_boxes), format_metric(of_masks))}};
}

/// Such as "nose of cow (4.2), tail of cow (3.0)".
std::string worst_points(const Metrics& metrics, const std::vector<std::string>& names) {
  constexpr size_t most_named = 3;
  std::vector<std::pair<double, std::string>> points;
  for (size_t index = 0; index < metrics.deviations.size(); ++index) {
    for (const auto& [name, sigma, matched, median] : metrics.deviations[index].points) {
      if (median) points.emplace_back(*median, fmt::format("\"{}\" of {} ({:.1f})", name, names[index], *median));
    }
  }
  std::ranges::sort(points, std::greater());
  points.resize(std::min(points.size(), most_named));
  return fmt::format("{}", fmt::join(points | std::views::values, ", "));
}

/// Weighed as poor masks and loose boxes are.
Cause poor_keypoints(const Evaluation& evaluation, const std::vector<std::string>& names) {
  const Metrics& points = evaluation.main();
  if (evaluation.main_shape().task != Task::keypoints || !points.median_deviation) return {};
  double cost = 0;
  for (size_t index = 0; index < points.classes.size(); ++index) {
    const ClassMetrics& own = points.classes[index];
    const double ap50 = own.ap50.value_or(0);
    cost += as_real(own.objects) *
            (evaluation.boxes().classes[index].ap50.value_or(0) - ap50 + (ap50 - own.ap75.value_or(0)) / 4);
  }
  return {cost,
          {"poor-keypoints", "Imprecise keypoints.",
           fmt::format("The median point is {:.1f} pixels off, and the worst are {}. Check that those are labelled by "
                       "one rule, with left and right never swapped. If they are, train for longer.",
                       *points.median_deviation, worst_points(points, names))}};
}

std::vector<Cause> causes_of(const Evaluation& evaluation, const Background& background) {
  const Mistakes& mistakes = evaluation.mistakes.value();
  const ErrorCounts all = all_errors(mistakes);
  const std::map<int, ErrorCounts> rare_classes = rare_class_errors(mistakes, background);
  ErrorCounts small = excess_of(small_errors(mistakes), all);
  ErrorCounts rare = excess_of(sum_of(rare_classes), all);
  // A group with no others to compare it with gets only what the second group leaves.
  if (!has_others(rare, all)) {
    rare.unlocated = std::max(0.0, rare.unlocated - small.unlocated);
  } else if (!has_others(small, all)) {
    small.unlocated = std::max(0.0, small.unlocated - rare.unlocated);
  }
  // AP weighs all classes alike, so the few objects of a rare one count for more.
  const auto classes =
      std::ranges::count_if(evaluation.boxes().classes, [](const auto& own) { return own.objects > 0; });
  const double objects_a_class = all.objects / as_real(std::max<int64_t>(1, classes));
  const double rare_weight =
      std::max(1.0, objects_a_class * as_real(std::ssize(rare_classes)) / std::max(1.0, rare.objects));
  const double unexplained = 1 - std::max(small.unlocated, rare.unlocated) / std::max(1.0, all.unlocated);
  return {{small.total(), too_small(mistakes, background)},
          {rare_weight * rare.total(), too_little_data(rare_classes, background)},
          {unexplained * as_real(mistakes.count(Fate::missed)), missed(mistakes)},
          {unexplained * as_real(mistakes.count(Fate::misplaced)), misplaced(mistakes)},
          // Keypoint AP does not ask for tight boxes.
          evaluation.main_shape().task == Task::keypoints ? poor_keypoints(evaluation, background.class_names)
                                                          : loose(mistakes),
          {all.confused - std::max(small.confused, rare.confused), confused(mistakes, background.class_names)},
          {as_real(mistakes.count(Fate::duplicate)), duplicates(mistakes)},
          {as_real(mistakes.count(Fate::false_alarm)), false_alarms(mistakes)},
          poor_masks(evaluation)};
}

Limit no_cause(const Evaluation& evaluation) {
  const Mistakes& mistakes = evaluation.mistakes.value();
  const Metric ap50 = evaluation.main().ap50();
  return {
      "none", "Few mistakes in these images.",
      fmt::format("The model finds {} of {}, with {}.{} Try it on images from other days, places and cameras.",
                  format_count(mistakes.count(Fate::hit)), count_of(mistakes.objects(), "object"),
                  count_of(mistakes.detections() - mistakes.count(Fate::hit), "wrong detection"),
                  ap50 < high_ap ? fmt::format(" AP50 is only {}, since it weighs all classes alike, and also counts "
                                               "detections that are not reported.",
                                               format_metric(ap50))
                                 : "")};
}

/// Where the run had few steps, or the last third of it still raised its AP by a tenth.
std::optional<Limit> too_short(Log log, const Shape& judged) {
  constexpr double few_steps = 200;
  if (log.empty()) return std::nullopt;
  const double steps = log.back().at("step");
  const Series ap = series_of(log, fmt::format("{}AP", has_masks(judged.task) ? "" : judged.column_prefix), "");
  std::optional<std::pair<double, double>> earlier;
  double best = 0;
  for (size_t i = 0; i < ap.x.size(); ++i) {
    best = std::max(best, ap.y[i]);
    if (3 * ap.x[i] <= 2 * steps) earlier = {ap.x[i], best};
  }
  std::string evidence = fmt::format("The run had only {}.", count_of(std::llround(steps), "step"));
  if (steps >= few_steps) {
    if (!earlier || best <= 1.1 * earlier->second) return std::nullopt;
    evidence = fmt::format("AP was still rising, from {:.3f} by step {} to {:.3f} by step {}.", earlier->second,
                           format_count(std::llround(earlier->first)), best, format_count(std::llround(steps)));
  }
  return Limit{"too-short", "Too little training.", evidence + " Give three times the length or more, with --extend."};
}

}  // namespace

std::vector<Limit> limits_of(const Evaluation& evaluation, const Background& background) {
  const Mistakes& mistakes = evaluation.mistakes.value();
  if (mistakes.objects() == 0)
    return {{"nothing-to-find", "No labelled objects.", "These images have none, so the model cannot be judged."}};
  std::vector<Limit> limits;
  std::vector<Cause> causes = causes_of(evaluation, background);
  std::ranges::stable_sort(causes, std::greater(), &Cause::cost);
  for (const auto& [cost, limit] : std::span(causes).first(3)) {
    if (cost >= std::max(0.02 * as_real(mistakes.objects()), causes[0].cost / 4)) limits.push_back(limit);
  }
  if (const auto longer = too_short(background.log, evaluation.main_shape());
      longer && (!limits.empty() || evaluation.main().ap() < high_ap))
    limits.insert(limits.begin(), *longer);
  if (limits.empty()) limits.push_back(no_cause(evaluation));
  if (mistakes.objects() < 50) {
    limits.push_back({"few-to-judge", "Little to judge by.",
                      fmt::format("These figures and the threshold rest on {}, so they are rough.",
                                  count_of(mistakes.objects(), "object"))});
  }
  return limits;
}

}  // namespace lanner::report
