#pragma once

#include <map>
#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"
#include "lanner/geometry/shape.h"
#include "lanner/metrics/mistakes.h"

namespace lanner {

struct Evaluation {
  std::map<const Shape*, Metrics> by_shape;  ///< those that were evaluated
  std::optional<Mistakes> mistakes;          ///< of the boxes, turned or upright

  /// What a model is judged by: its finest shape.
  const Shape& main_shape() const { return *by_shape.rbegin()->first; }
  const Metrics& main() const { return by_shape.at(&main_shape()); }
  const Metrics& boxes() const { return by_shape.at(&box_shape()); }
};

/// What goes under `metrics` and `details` in a report.
Json metrics_json(const Evaluation& evaluation);
Json details_json(const Evaluation& evaluation, const std::vector<std::string>& class_names);
/// What goes under `reported`: precision, recall, F1 and count error of the rows that `predict` gives. Null for an
/// evaluation that does not know those rows.
Json reported_json(const Evaluation& evaluation);
/// The same in words.
std::string reported_text(const Json& reported);

/// The twelve figures by name. Keypoints have AR, AR50 and AR75 too, and none for AR100.
std::vector<std::pair<std::string_view, Metric>> named_figures(const Metrics& metrics);
/// Those, null where there are no objects: what goes under `metrics.bbox`.
Json metrics_json(const Metrics& metrics);

/// The rest, for `details.bbox`: counts, the highest score, AP at the raised cap, and each class's figures.
Json details_json(const Shape& shape, const Metrics& metrics, const std::vector<std::string>& class_names);

/// An object with a number for each class, by name.
Json by_class_json(const std::vector<std::string>& class_names, const std::vector<double>& values);

/// A line for under a table of classes, about those of which the images have no object. Empty if there are none.
std::string unjudged_text(const std::vector<std::string>& unjudged_names, bool of_keypoints = false);
std::string unjudged_text(const Metrics& metrics, const std::vector<std::string>& class_names);

/// From a shape's details: a line for under a mask AP that was judged on model-labelled masks. Else empty.
std::string made_masks_text(const Json& details);

/// "0.412", or "n/a".
std::string format_metric(const Metric& value);

/// Warnings about figures that would mislead: no objects, no detections, none that match, or crowded images.
Diagnostics metrics_warnings(const Metrics& metrics);

/// All of an evaluation, for keeping with the weights that it judges. Reading throws Json::exception.
Json stored_json(const Evaluation& evaluation);
Evaluation evaluation_from(const Json& stored);

}  // namespace lanner
