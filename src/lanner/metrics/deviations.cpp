#include "lanner/metrics/deviations.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <set>

#include "lanner/base/packing.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr const char* pixels_key = "median_error_pixels";
constexpr const char* degrees_key = "median_error_degrees";

float degrees_between(const OrientedBox& found, const OrientedBox& truth) {
  constexpr float squarest_oblong = 1.2F;  // nearer to a square, it is chance which side is the long one
  const OrientedBox wanted = canonical(truth);
  const double period = wanted.width < squarest_oblong * wanted.height ? 90 : 180;
  const double degrees = (double{canonical(found).radians} - wanted.radians) * 180 / std::numbers::pi;
  return static_cast<float>(std::abs(std::remainder(degrees, period)));
}

std::vector<float> deviations_of(const Instance& found, const Instance& truth) {
  if (truth.oriented) return {degrees_between(found.oriented.value_or(turned(found.box)), *truth.oriented)};
  if (!truth.pose || !found.pose || found.pose->points.size() != truth.pose->points.size()) return {};
  std::vector<float> sizes;
  for (const Keypoint& wanted : truth.pose->points) {
    const Keypoint& own = found.pose->points[sizes.size()];
    sizes.push_back(wanted.is_there() ? std::hypot(own.x - wanted.x, own.y - wanted.y) : NAN);
  }
  return sizes;
}

Metric median_deviation(std::vector<float> sizes) {
  if (sizes.empty()) return std::nullopt;
  const auto upper = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, upper);
  return sizes.size() % 2 == 1 ? *upper : (double{*std::max_element(sizes.begin(), upper)} + *upper) / 2;
}

std::string area_words(const Metrics& metrics) {
  std::string of_the_box = fmt::format("{} of the box's area", Pose::area_in_box);
  if (metrics.stated_areas == 0) return of_the_box;
  return metrics.stated_areas == metrics.objects ? "the labels' own area" : "the labels' own area, or " + of_the_box;
}

std::string one_decimal(const Json& number) {
  return number.is_null() ? "n/a" : fmt::format("{:.1f}", number.get<double>());
}

}  // namespace

void Deviations::offer(size_t object, const Instance& truth, const Instance& found, double score) {
  Answer& answer = answers_[object];
  if (answer.sizes.empty() || score > answer.score) answer = {answer.class_index, score, deviations_of(found, truth)};
}

void Deviations::add_to(Metrics& metrics, const Skeletons& skeletons) const {
  std::vector<std::vector<const Answer*>> by_class(metrics.classes.size());
  for (const Answer& answer : answers_) {
    if (!answer.sizes.empty()) by_class[answer.class_index].push_back(&answer);
  }
  std::vector<float> of_all;
  for (size_t index = 0; index < by_class.size(); ++index) {
    const Skeleton* skeleton = index < skeletons.size() ? skeletons[index].get() : nullptr;
    ClassDeviations& own = metrics.deviations.emplace_back(ClassDeviations{.matched = std::ssize(by_class[index])});
    std::vector<float> of_class;
    for (size_t point = 0; point < (skeleton != nullptr ? skeleton->size() : 1); ++point) {
      std::vector<float> sizes;
      for (const Answer* answer : by_class[index]) {
        if (!std::isnan(answer->sizes.at(point))) sizes.push_back(answer->sizes[point]);
      }
      of_class.insert(of_class.end(), sizes.begin(), sizes.end());
      if (skeleton != nullptr)
        own.points.push_back(
            {skeleton->names[point], skeleton->sigmas.at(point), std::ssize(sizes), median_deviation(sizes)});
    }
    of_all.insert(of_all.end(), of_class.begin(), of_class.end());
    own.median = median_deviation(std::move(of_class));
  }
  metrics.median_deviation = median_deviation(std::move(of_all));
}

void Deviations::pack_into(std::string& bytes) const {
  pack(bytes, answers_.size());
  for (const auto& [class_index, score, sizes] : answers_) {
    pack(bytes, class_index);
    pack(bytes, score);
    pack(bytes, sizes);
  }
}

void Deviations::add_packed(std::string_view& bytes) {
  size_t count = 0;
  for (unpack(bytes, count); count > 0; --count) {
    auto& [class_index, score, sizes] = answers_.emplace_back();
    unpack(bytes, class_index);
    unpack(bytes, score);
    unpack(bytes, sizes);
  }
}

void add_deviations_json(Json& details, Task task, const Metrics& metrics) {
  if (metrics.deviations.empty()) return;
  const bool of_points = task == Task::keypoints;
  const char* key = of_points ? pixels_key : degrees_key;
  details[key] = or_null(metrics.median_deviation);
  if (of_points) details.update({{"area", area_words(metrics)}, {"max_detections", metrics.cap}});
  for (size_t index = 0; const auto& [matched, median, points] : metrics.deviations) {
    Json& own = details["classes"][index++];
    own.update({{"matched", matched}, {key, or_null(median)}});
    if (!of_points) continue;
    Json& rows = own["points"] = Json::array();
    for (const PointDeviation& point : points) {
      rows.push_back(
          {{"name", point.name}, {"sigma", point.sigma}, {"matched", point.matched}, {key, or_null(point.median)}});
    }
  }
}

std::string deviation_text(const Json& details) {
  if (details.value(pixels_key, Json()).is_number())
    return fmt::format("median point error {} pixels", one_decimal(details[pixels_key]));
  if (details.value(degrees_key, Json()).is_number())
    return fmt::format("median angle error {} degrees", one_decimal(details[degrees_key]));
  return "";
}

std::string oks_text(const Json& details) {
  if (!details.contains(pixels_key)) return "";
  std::set<double> sigmas;
  for (const Json& own : details["classes"]) {
    for (const Json& point : own["points"]) sigmas.insert(point["sigma"].get<double>());
  }
  if (sigmas.empty()) return "";
  return fmt::format("OKS is with {}, on {}",
                     sigmas.size() == 1 ? fmt::format("sigma {:.4g} for each point", *sigmas.begin())
                                        : fmt::format("sigmas of {:.4g} to {:.4g}", *sigmas.begin(), *sigmas.rbegin()),
                     details["area"].get<std::string>());
}

std::vector<std::vector<std::string>> deviation_rows(const Json& details) {
  std::vector<std::vector<std::string>> rows;
  if (details.contains(degrees_key)) {
    rows.push_back({"class", "matched", "median angle error, degrees"});
    for (const Json& own : details["classes"]) {
      if (own["objects"] > 0)
        rows.push_back({own["name"], format_count(own["matched"]), one_decimal(own[degrees_key])});
    }
  } else if (details.contains(pixels_key)) {
    rows.push_back({"point", "sigma", "matched", "median error, pixels"});
    for (const Json& own : details["classes"]) {
      for (const Json& point : own["objects"] > 0 ? own["points"] : Json::array()) {
        rows.push_back({fmt::format("{}: {}", own["name"].get<std::string>(), point["name"].get<std::string>()),
                        fmt::format("{:.4g}", point["sigma"].get<double>()), format_count(point["matched"]),
                        one_decimal(point[pixels_key])});
      }
    }
  }
  if (rows.size() == 1) rows.clear();
  return rows;
}

}  // namespace lanner
