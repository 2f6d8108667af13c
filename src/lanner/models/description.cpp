#include "lanner/models/description.h"

#include <fmt/format.h>

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"
#include "lanner/geometry/shape.h"
#include "lanner/models/catalog.h"

namespace lanner {

NLOHMANN_JSON_SERIALIZE_ENUM(AnchorRule, {{AnchorRule::rounded, "rounded"},
                                          {AnchorRule::exact, "exact"},
                                          {AnchorRule::quantised, "quantised"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Conventions, bgr, mean, deviation, stride_in_1x1, norm_epsilon, anchors,
                                   aligned_rois, inclusive_boxes, masks_in_boxes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScoreCurve, slope, shift)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Skeleton, names, edges, mirror, sigmas)

namespace {

constexpr int newest_model_format = 3;
const std::vector<std::string> norm_names{"frozen", "group", "batch"};

Norm norm_called(const std::string& name) {
  const auto found = std::ranges::find(norm_names, name);
  if (found == norm_names.end()) throw std::invalid_argument("its norm is unknown");
  return static_cast<Norm>(found - norm_names.begin());
}

Class class_from(const Json& json) {
  if (!json.contains("skeleton")) return {json.at("name"), json.at("id")};
  const auto skeleton = std::make_shared<Skeleton>(json["skeleton"].get<Skeleton>());
  const auto is_a_point = [&](int index) { return index >= 0 && index < std::ssize(skeleton->names); };
  const auto joins_points = [&](const auto& edge) { return is_a_point(edge.first) && is_a_point(edge.second); };
  if (skeleton->sigmas.size() != skeleton->size() || !std::ranges::all_of(skeleton->edges, joins_points) ||
      !std::ranges::all_of(skeleton->mirror, is_a_point) ||
      (!skeleton->mirror.empty() && skeleton->mirror.size() != skeleton->size()))
    throw std::invalid_argument("a skeleton does not fit its points");
  return {json.at("name"), json.at("id"), skeleton};
}

/// Weights that store no limit may store their evaluation, which has one for its fullest image.
int64_t limit_in_evaluation(const Metadata& metadata) {
  if (!metadata.contains("lanner_evaluation")) return 0;
  const Json record = Json::parse(metadata.at("lanner_evaluation"), nullptr, false);
  const Json::json_pointer place("/details/bbox/raised_cap/detections");
  return record.contains(place) ? record[place].get<int64_t>() : 0;
}

void read_reporting(const Json& json, const Metadata& metadata, ModelDescription& description) {
  constexpr int64_t highest_limit = 1'000'000;
  const auto classes = std::ssize(description.classes);
  description.calibration = json.value("calibration", std::vector<ScoreCurve>());
  if (!description.calibration.empty() && std::ssize(description.calibration) != classes)
    throw std::invalid_argument("its calibration is not one for each class");
  description.stacked_classes = json.value("stacked_classes", ClassPairs());
  for (const auto& [first, second] : description.stacked_classes) {
    if (first < 0 || first > second || second >= classes) throw std::invalid_argument("a pair of classes is unknown");
  }
  description.detection_limit = std::clamp<int64_t>(
      json.contains("detection_limit") ? json["detection_limit"].get<int64_t>() : limit_in_evaluation(metadata), 0,
      highest_limit);
}

}  // namespace

int64_t most_keypoints(const std::vector<Class>& classes) {
  size_t most = 0;
  for (const Class& one : classes) most = std::max(most, one.skeleton ? one.skeleton->size() : 0);
  return static_cast<int64_t>(most);
}

RowRule row_rule(const ModelDescription& description, bool row_per_class) {
  return {description.stacked_classes, !row_per_class && !description.crossing,
          !row_per_class && !shape_of(description.task).separates_objects};
}

Metadata metadata_of(const ModelDescription& description) {
  Json classes = Json::array();
  for (const Class& one : description.classes) {
    classes.push_back({{"name", one.name}, {"id", one.id}});
    if (one.skeleton && description.task == Task::keypoints) classes.back()["skeleton"] = *one.skeleton;
  }
  Json json{{"name", description.name},
            {"classes", classes},
            {"norm", norm_names.at(static_cast<size_t>(description.norm))},
            {"size", to_string(description.size)},
            {"pixel_range", {description.pixel_range.low, description.pixel_range.high}}};
  if (description.score_threshold) json["score_threshold"] = *description.score_threshold;
  if (!description.class_thresholds.empty()) json["class_thresholds"] = description.class_thresholds;
  if (description.size.resize == Resize::stretch) json["resize"] = "stretch";
  if (description.size.multiple != SizeRule().multiple) json["size_multiple"] = description.size.multiple;
  if (description.tile > 0) json["tile"] = description.tile;
  if (description.head_width > 0) json["head_width"] = description.head_width;
  if (description.pixel_range.is_measured) json["pixel_range_is_measured"] = true;
  if (!description.calibration.empty()) json["calibration"] = description.calibration;
  if (!description.stacked_classes.empty()) json["stacked_classes"] = description.stacked_classes;
  json["detection_limit"] = description.detection_limit;
  if (description.crossing) json["crossing"] = true;
  if (!description.refines) json["refines"] = false;
  if (description.edges) json["edges"] = true;
  if (description.in_8_bits) json["in_8_bits"] = true;
  const bool usual = description.conventions == Conventions();
  if (!usual) json["conventions"] = description.conventions;
  const bool needs_3 = !description.calibration.empty() || description.crossing || description.edges;
  return {{"format_version", needs_3 ? "3" : usual ? "1" : "2"}, {"lanner_model", json_text(json, -1)}};
}

std::vector<double> thresholds_by_class(const ModelDescription& description) {
  if (!description.class_thresholds.empty()) return description.class_thresholds;
  return std::vector(description.classes.size(), description.score_threshold.value_or(usual_threshold));
}

ModelDescription description_from(const Metadata& metadata, const fs::path& file) {
  const Place place{.file = file};
  if (!metadata.contains("lanner_model")) {
    fail(Failure::refused, "not-lanner-weights",
         fmt::format("{} does not say which model and classes it is for", place.file),
         "give a run folder, the best.safetensors or last.safetensors in one, or a file that `lanner export` wrote",
         place);
  }
  try {
    require_known_format(file, metadata.at("format_version"), newest_model_format);
    const Json json = Json::parse(metadata.at("lanner_model"));
    ModelDescription description{.name = json.at("name"),
                                 .norm = norm_called(json.at("norm")),
                                 .size = parse_size_rule(json.at("size").get<std::string>()).value(),
                                 .pixel_range = {json.at("pixel_range").at(0), json.at("pixel_range").at(1),
                                                 json.value("pixel_range_is_measured", false)},
                                 .conventions = json.value("conventions", Conventions())};
    if (json.value("resize", "fit") == "stretch") description.size.resize = Resize::stretch;
    description.size.multiple = std::clamp(json.value("size_multiple", SizeRule().multiple), 1, SizeRule::largest_side);
    if (const ModelSpec* spec = find_spec(description.name)) description.task = spec->task;
    description.tile = json.value("tile", 0);
    description.crossing = json.value("crossing", false);
    description.refines = json.value("refines", true);
    description.edges = json.value("edges", false);
    description.in_8_bits = json.value("in_8_bits", false);
    description.head_width = json.value("head_width", 0);
    if (description.head_width != 0 && std::ranges::count(head_widths, description.head_width) == 0)
      throw std::invalid_argument("its head's width is unknown");
    if (json.contains("score_threshold")) description.score_threshold = json["score_threshold"].get<double>();
    for (const Json& one : json.at("classes")) description.classes.push_back(class_from(one));
    if (description.classes.empty()) throw std::invalid_argument("it has no classes");
    description.class_thresholds = json.value("class_thresholds", std::vector<double>());
    if (!description.class_thresholds.empty() && description.class_thresholds.size() != description.classes.size())
      throw std::invalid_argument("its thresholds are not one for each class");
    read_reporting(json, metadata, description);
    return description;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(Failure::refused, "damaged-weights",
         fmt::format("the model's description in {} is damaged: {}", place.file, error.what()),
         "copy the file again from where it was written", place);
  }
}

}  // namespace lanner
