#include "lanner/metrics/summary.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/metrics/deviations.h"

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(lanner::Json& json, const std::optional<T>& value) { json = lanner::or_null(value); }
  static void from_json(const lanner::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

}  // namespace nlohmann

namespace lanner {

Json by_class_json(const std::vector<std::string>& class_names, const std::vector<double>& values) {
  // Names differ, so no search for an equal key is needed, which would take quadratic time.
  Json::object_t object;
  for (size_t i = 0; i < values.size(); ++i) object.push_back({class_names.at(i), values[i]});
  return object;
}

Json metrics_json(const Evaluation& evaluation) {
  Json json = Json::object();
  for (const auto& [shape, metrics] : evaluation.by_shape) json[std::string(shape->key)] = metrics_json(metrics);
  return json;
}

Json details_json(const Evaluation& evaluation, const std::vector<std::string>& class_names) {
  Json json = Json::object();
  for (const auto& [shape, metrics] : evaluation.by_shape)
    json[std::string(shape->key)] = details_json(*shape, metrics, class_names);
  if (!evaluation.mistakes) return json;
  Json& mistakes = json["bbox"]["mistakes"] = mistakes_json(*evaluation.mistakes);
  std::vector<double> thresholds;
  for (const ClassPoint& own : evaluation.mistakes->classes) thresholds.push_back(own.threshold);
  mistakes["class_thresholds"] = by_class_json(class_names, thresholds);
  for (size_t i = 0; const ClassPoint& own : evaluation.mistakes->classes) {
    json["bbox"]["classes"][i++].update({{"threshold", own.threshold},
                                         {"best_threshold", own.best_threshold.value_or(own.threshold)},
                                         {"precision", or_null(own.precision())},
                                         {"recall", or_null(own.recall())}});
  }
  return json;
}

Json reported_json(const Evaluation& evaluation) {
  const std::optional<Mistakes>& rows = evaluation.mistakes;
  if (!rows || !rows->count_error) return {};
  return {{"precision", rows->precision()},
          {"recall", rows->recall()},
          {"f1", rows->f1()},
          {"count_error", *rows->count_error}};
}

std::string reported_text(const Json& reported) {
  const auto figure = [&](const char* key) { return reported.at(key).get<double>(); };
  return fmt::format("precision {:.3f}, recall {:.3f}, F1 {:.3f}; the count is off by {:.2f} objects an image",
                     figure("precision"), figure("recall"), figure("f1"), figure("count_error"));
}

std::vector<std::pair<std::string_view, Metric>> named_figures(const Metrics& metrics) {
  std::vector<std::pair<std::string_view, Metric>> figures;
  for (size_t i = 0; i < Metrics::names.size(); ++i) figures.emplace_back(Metrics::names[i], metrics.values[i]);
  if (metrics.cap == standard_detection_cap) return figures;
  const auto hundred = std::ranges::find(figures, "AR100", &std::pair<std::string_view, Metric>::first);
  const Metric recall = std::exchange(hundred->second, std::nullopt);
  figures.insert(hundred + 1, {{"AR", recall}, {"AR50", metrics.ar50}, {"AR75", metrics.ar75}});
  return figures;
}

Json metrics_json(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : named_figures(metrics)) json[std::string(name)] = or_null(value);
  return json;
}

Json details_json(const Shape& shape, const Metrics& metrics, const std::vector<std::string>& class_names) {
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
  Json details{{"objects", metrics.objects},
               {"detections", metrics.detections},
               {"highest_score", or_null(metrics.highest_score)},
               {"raised_cap", std::move(raised)},
               {"classes", std::move(classes)}};
  if (has_masks(shape.task)) details["model_labelled"] = metrics.made_masks;
  add_deviations_json(details, shape.task, metrics);
  return details;
}

std::string unjudged_text(const std::vector<std::string>& unjudged_names, bool of_keypoints) {
  constexpr size_t most_named = 20;
  const size_t count = unjudged_names.size();
  if (count == 0) return "";
  return fmt::format("Not judged, and not in the AP, since these images have none{}: {}{}.",
                     of_keypoints ? " with keypoints" : "",
                     fmt::join(std::span(unjudged_names).first(std::min(count, most_named)), ", "),
                     count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

std::string unjudged_text(const Metrics& metrics, const std::vector<std::string>& class_names) {
  std::vector<std::string> names;
  for (size_t i = 0; i < metrics.classes.size(); ++i) {
    if (metrics.classes[i].objects == 0) names.push_back(class_names.at(i));
  }
  return unjudged_text(names, metrics.cap == keypoint_detection_cap);
}

std::string made_masks_text(const Json& details) {
  const int64_t count = details.value("model_labelled", int64_t{0});
  if (count == 0) return "";
  return fmt::format(
      "{} of the {} masks that it is judged on are model-labelled, so mask AP tells agreement with SAM 2.1",
      format_count(count), format_count(details.at("objects")));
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
         fmt::format("train for longer; for a results file, check its category ids, and that {} in pixels",
                     metrics.cap == keypoint_detection_cap ? "points are in the ground truth's order, and"
                     : metrics.deviations.empty() ? "boxes are x, y, width, height"
                                                  : "angles are clockwise degrees, and boxes are centre and sides"));
  }
  if (metrics.raised_cap_ap) {
    warn("crowded-images",
         fmt::format("an image has {} objects, but COCO's figures count only {} detections of a class in an image",
                     format_count(metrics.most_objects), metrics.cap),
         fmt::format("with up to {} detections, AP is {:.3f}", format_count(metrics.raised_cap),
                     *metrics.raised_cap_ap));
  }
  return warnings;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Box, x1, y1, x2, y2)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mark, fate, class_index, box, score, object)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultyImage, image_index, mistakes, marks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Confusion, labelled, detected, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ClassPoint, threshold, objects, hits, detections, f1_percents,
                                                misplaced, duplicates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowChange, value, hits, others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mistakes, threshold, counts, confusion, worst, small_objects,
                                                small_hits, tight_share, classes, count_error, small_confused,
                                                small_lost_side, second_classes, lower_threshold, higher_threshold,
                                                lower_iou)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassMetrics, objects, ap, ap50, ap75, precisions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointDeviation, name, sigma, matched, median)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassDeviations, matched, median, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Metrics, values, classes, objects, detections, highest_score,
                                                most_objects, raised_cap, raised_cap_ap, cap, ar50, ar75, deviations,
                                                median_deviation, stated_areas, made_masks)

Json stored_json(const Evaluation& evaluation) {
  Json json;
  for (const Shape& shape : all_shapes())
    json[std::string(shape.plural)] =
        evaluation.by_shape.contains(&shape) ? Json(evaluation.by_shape.at(&shape)) : Json();
  json["mistakes"] = evaluation.mistakes;
  return json;
}

Evaluation evaluation_from(const Json& stored) {
  Evaluation evaluation{.mistakes = stored.at("mistakes").get<std::optional<Mistakes>>()};
  for (const Shape& shape : all_shapes()) {
    if (const Json figures = stored.value(shape.plural, Json()); !figures.is_null())
      figures.get_to(evaluation.by_shape[&shape]);
  }
  return evaluation;
}

}  // namespace lanner
