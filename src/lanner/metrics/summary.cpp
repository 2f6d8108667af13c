#include "lanner/metrics/summary.h"

#include <fmt/format.h>

#include "lanner/base/units.h"

namespace lanner {
namespace {

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

}  // namespace

std::vector<std::pair<std::string, const Metrics*>> Evaluation::kinds() const {
  std::vector<std::pair<std::string, const Metrics*>> found;
  if (boxes) found.emplace_back("bbox", &*boxes);
  if (masks) found.emplace_back("segm", &*masks);
  return found;
}

Json metrics_json(const Evaluation& evaluation) {
  Json json = Json::object();
  for (const auto& [kind, metrics] : evaluation.kinds()) json[kind] = metrics_json(*metrics);
  return json;
}

Json details_json(const Evaluation& evaluation, const std::vector<std::string>& class_names) {
  Json json = Json::object();
  for (const auto& [kind, metrics] : evaluation.kinds()) json[kind] = details_json(*metrics, class_names);
  if (evaluation.mistakes) json["bbox"]["mistakes"] = mistakes_json(*evaluation.mistakes);
  return json;
}

Json metrics_json(const Metrics& metrics) {
  Json json = Json::object();
  for (size_t i = 0; i < Metrics::names.size(); ++i) json[std::string(Metrics::names[i])] = or_null(metrics.values[i]);
  return json;
}

Json details_json(const Metrics& metrics, const std::vector<std::string>& class_names) {
  Json classes = Json::array();
  for (size_t i = 0; i < metrics.classes.size(); ++i) {
    const ClassMetrics& figures = metrics.classes[i];
    classes.push_back({{"name", class_names.at(i)},
                       {"objects", figures.objects},
                       {"AP", or_null(figures.ap)},
                       {"AP50", or_null(figures.ap50)},
                       {"AP75", or_null(figures.ap75)}});
  }
  Json raised;
  if (metrics.raised_cap_ap) raised = {{"detections", metrics.raised_cap}, {"AP", *metrics.raised_cap_ap}};
  return {{"objects", metrics.objects},
          {"detections", metrics.detections},
          {"highest_score", or_null(metrics.highest_score)},
          {"raised_cap", std::move(raised)},
          {"classes", std::move(classes)}};
}

std::string format_metric(const Metric& value) { return value ? fmt::format("{:.3f}", *value) : "n/a"; }

Diagnostics metrics_warnings(const Metrics& metrics) {
  Diagnostics warnings;
  const auto warn = [&](std::string code, std::string message, std::string help) {
    warnings.push_back({std::move(code), Severity::warning, 1, std::move(message), std::move(help)});
  };
  if (metrics.objects == 0) {
    warn("nothing-to-find", "the ground truth has no objects, so no figure can be given",
         "evaluate on labelled images");
  } else if (metrics.detections == 0) {
    warn("no-detections", "there are no detections, so AP is 0", "train for longer, or lower the score threshold");
  } else if (metrics.ap50() == 0.0) {
    warn("no-matches",
         fmt::format("no detection matches an object, of {}; the highest score is {:.3g}",
                     format_count(metrics.detections), metrics.highest_score.value_or(0)),
         "train for longer; for a results file, check its category ids, and that boxes are x, y, width, height in "
         "pixels");
  }
  if (metrics.raised_cap_ap) {
    warn("crowded-images",
         fmt::format("an image has {} objects, but COCO's figures count only {} detections of a class in an image",
                     format_count(metrics.most_objects), standard_detection_cap),
         fmt::format("with up to {} detections, AP is {:.3f}", format_count(metrics.raised_cap),
                     *metrics.raised_cap_ap));
  }
  return warnings;
}

}  // namespace lanner
