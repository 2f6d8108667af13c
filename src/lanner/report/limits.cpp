#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "lanner/base/units.h"
#include "lanner/report/parts.h"

namespace lanner::report {
namespace {

/// A class with fewer training objects than this has too little data, if it also does badly.
constexpr int64_t few_objects = 100;

/// Limits, each with about the number of mistakes that mending it would remove.
using Costs = std::vector<std::pair<double, Limit>>;

double as_real(int64_t count) { return static_cast<double>(count); }

/// The misses among small objects beyond what the others' rate would give.
double lost_to_size(const Mistakes& mistakes) {
  const int64_t others = mistakes.objects() - mistakes.small_objects;
  const double recall = others > 0 ? as_real(mistakes.count(Fate::hit) - mistakes.small_hits) / as_real(others) : 1;
  return std::max(0.0, recall * as_real(mistakes.small_objects) - as_real(mistakes.small_hits));
}

void add_scarce_classes(Costs& costs, const Mistakes& mistakes, const Background& background) {
  if (background.training_objects.empty()) return;
  std::map<int, int64_t> lost;
  for (const auto& [labelled, detected, count] : mistakes.confusion) {
    if (labelled >= 0 && labelled != detected && background.training_objects[labelled] < few_objects)
      lost[labelled] += count;
  }
  int64_t total = 0;
  std::vector<std::string> named;
  for (const auto& [index, count] : lost) {
    total += count;
    if (named.size() < 8)
      named.push_back(fmt::format("{} ({})", background.class_names[index], background.training_objects[index]));
  }
  costs.push_back(
      {as_real(total),
       {"too-little-data", "Too little data.",
        fmt::format("{} of the objects that are not found are of classes with under {} training objects: {}{}. "
                    "Label more of those; `lanner predict --labels` drafts the labels.",
                    format_count(total), few_objects, fmt::join(named, ", "),
                    lost.size() > named.size() ? " and more" : "")}});
}

void add_confusion(Costs& costs, const Mistakes& mistakes, const std::vector<std::string>& names) {
  Confusion worst;
  for (const Confusion& cell : mistakes.confusion) {
    if (cell.labelled >= 0 && cell.detected >= 0 && cell.labelled != cell.detected && cell.count > worst.count)
      worst = cell;
  }
  if (worst.count == 0) return;
  costs.push_back(
      {as_real(mistakes.count(Fate::confused)),
       {"confused", "Confused classes.",
        fmt::format(
            "The place is right but the class is wrong for {}, most often \"{}\" taken for \"{}\" ({}). Check that "
            "those two are labelled consistently, add examples of both, or merge them with --class-map.",
            count_of(mistakes.count(Fate::confused), "object"), names[worst.labelled], names[worst.detected],
            count_of(worst.count, "time"))}});
}

Costs costs_of(const Mistakes& mistakes, const Background& background) {
  const double small = lost_to_size(mistakes);
  Costs costs;
  costs.push_back(
      {small,
       {"too-small", "Too small a size.",
        fmt::format("At size {}, {} have a side under {} pixels, and only {} of them are found. Train with a larger "
                    "--size; or on parts of the images, with --tile.",
                    background.size, count_of(mistakes.small_objects, "object"), Mistakes::small_side,
                    format_count(mistakes.small_hits))}});
  add_scarce_classes(costs, mistakes, background);
  const double explained = std::ranges::max(costs, {}, &Costs::value_type::first).first;
  costs.push_back(
      {as_real(mistakes.count(Fate::missed)) - explained,
       {"missed", "Missed objects.",
        fmt::format("Nothing is detected for {} of {}. Add images like the worst ones, train for longer or take a "
                    "larger model. A lower --threshold finds more, with more false alarms.",
                    format_count(mistakes.count(Fate::missed)), count_of(mistakes.objects(), "object"))}});
  // A loose hit is wrong at about half of AP's thresholds; some of that is the labels' own looseness.
  const double loose = (1 - mistakes.tight_share) * as_real(mistakes.count(Fate::hit));
  costs.push_back(
      {as_real(mistakes.count(Fate::misplaced)) + loose / 4,
       {"misplaced", "Misplaced boxes.",
        fmt::format("{} overlap their object by under half, and {:.0f} more by under three quarters. Check that the "
                    "labels are tight, then train for longer or with a larger --size.",
                    count_of(mistakes.count(Fate::misplaced), "box", "boxes"), loose)}});
  add_confusion(costs, mistakes, background.class_names);
  costs.push_back({as_real(mistakes.count(Fate::false_alarm) + mistakes.count(Fate::duplicate)),
                   {"false-alarms", "False alarms.",
                    fmt::format("{} where nothing is labelled, and {}. If there are real objects there, label them, as "
                                "`lanner audit` helps to; "
                                "if not, add images of those backgrounds with no labels.",
                                count_of(mistakes.count(Fate::false_alarm), "detection lies", "detections lie"),
                                count_of(mistakes.count(Fate::duplicate), "repeats another", "repeat another"))}});
  return costs;
}

}  // namespace

std::vector<Limit> limits_of(const Evaluation& evaluation, const Background& background) {
  const Mistakes& mistakes = evaluation.mistakes.value();
  if (mistakes.objects() == 0)
    return {{"nothing-to-find", "No labelled objects.", "These images have none, so the model cannot be judged."}};
  const Limit longer{"too-short", "Too little training.",
                     "The run was short, or its AP was still rising. Give a longer length, with --extend."};
  std::vector<Limit> limits;
  Costs costs = costs_of(mistakes, background);
  std::ranges::stable_sort(costs, std::greater(), &Costs::value_type::first);
  for (const auto& [cost, limit] : std::span(costs).first(3)) {
    if (cost >= std::max(0.02 * as_real(mistakes.objects()), costs[0].first / 4)) limits.push_back(limit);
  }
  if (background.undertrained) limits.insert(limits.begin(), longer);
  if (limits.empty()) {
    limits.push_back({"none", "Nothing in these images.",
                      "It makes almost no mistakes here. Try it on images from other days, places and cameras."});
  }
  if (mistakes.objects() < 50) {
    limits.push_back({"few-to-judge", "Little to judge by.",
                      fmt::format("These figures and the threshold rest on {}, so they are rough.",
                                  count_of(mistakes.objects(), "object"))});
  }
  return limits;
}

void add_limits(Page& page, const Evaluation& evaluation, const Background& background) {
  if (!evaluation.mistakes) return;
  page.section("What most limits this model");
  for (const Limit& limit : limits_of(evaluation, background)) page.paragraph(limit.advice, limit.headline);
}

}  // namespace lanner::report
