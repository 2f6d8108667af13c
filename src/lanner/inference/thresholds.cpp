#include "lanner/inference/thresholds.h"

#include <fmt/ranges.h>

#include "lanner/base/typos.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

size_t class_called(const ModelDescription& model, const std::string& name, const char* option) {
  const std::vector<std::string> names = class_names(model.classes);
  const auto found = std::ranges::find(names, compose(trim(name)));
  if (found != names.end()) return found - names.begin();
  constexpr size_t most_named = 20;
  const std::string likely = likely_name(name, names);
  fail(Failure::usage, "bad-value", fmt::format("{} names \"{}\", which is not one of the classes", option, name),
       likely.empty() ? fmt::format("give names from among \"{}\"{}",
                                    fmt::join(std::span(names).first(std::min(most_named, names.size())), "\", \""),
                                    names.size() > most_named ? " and others" : "")
                      : fmt::format("the nearest is \"{}\"", likely));
}

double threshold_for(const ModelDescription& model, const ThresholdOptions& options) {
  const double threshold = options.common.value_or(model.score_threshold.value_or(usual_threshold));
  if (options.common && !(threshold >= 0 && threshold <= 1))
    fail(Failure::usage, "bad-value", fmt::format("--threshold cannot be {}", threshold), "give a score from 0 to 1");
  return threshold;
}

std::vector<double> class_thresholds_for(const ModelDescription& model, const ThresholdOptions& options) {
  std::vector thresholds =
      options.common ? std::vector(model.classes.size(), threshold_for(model, options)) : thresholds_by_class(model);
  for (const auto& [name, score] : options.by_class) {
    if (!(score >= 0 && score <= 1))
      fail(Failure::usage, "bad-value", fmt::format("--threshold cannot be {} for {}", score, name),
           "give a score from 0 to 1");
    thresholds[class_called(model, name, "--threshold")] = score;
  }
  return thresholds;
}

Thresholds thresholds_against(const ModelDescription& model, const std::vector<Class>& classes,
                              const ThresholdOptions& options) {
  const std::vector<double> own = class_thresholds_for(model, options);
  std::map<std::string_view, double> by_name;
  for (size_t i = 0; i < own.size(); ++i) by_name.emplace(model.classes[i].name, own[i]);
  Thresholds thresholds{threshold_for(model, options)};
  for (const Class& one : classes)
    thresholds.by_class.push_back(by_name.try_emplace(one.name, thresholds.common).first->second);
  return thresholds;
}

double doubt_of(const std::vector<Instance>& found, const std::vector<double>& thresholds) {
  std::map<int, double> by_class;
  for (const Instance& one : found) {
    const double threshold = thresholds[one.class_index];
    if (threshold > 0 && threshold <= 1)
      by_class[one.class_index] += std::max(0.0, 1 - std::abs(one.score - threshold) / (threshold / 2));
  }
  double doubt = 0;
  for (const auto& [index, sum] : by_class) doubt += std::sqrt(sum);
  return doubt;
}

}  // namespace lanner
