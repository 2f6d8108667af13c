#include "lanner/labelling/page_objects.h"

#include <fmt/format.h>

#include <set>

#include "lanner/dataset/input/text.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/polygon.h"

namespace lanner {
namespace {

std::vector<float> coordinates_in(const Json& list, size_t count = 0) {
  constexpr double farthest = 1e6;
  std::vector<float> numbers;
  for (const double number : list.get<std::vector<double>>()) {
    if (std::abs(number) > farthest) throw std::invalid_argument("a coordinate lies far outside the picture");
    numbers.push_back(static_cast<float>(number));
  }
  if (count > 0 ? numbers.size() != count : numbers.size() % 2 != 0)
    throw std::invalid_argument("a list of coordinates has the wrong length");
  return numbers;
}

Json rounded_list(const std::vector<float>& numbers, double parts = 100) {
  Json list = Json::array();
  for (const double number : numbers) list.push_back(std::round(number * parts) / parts);
  return list;
}

std::shared_ptr<const Pose> pose_from(const Json& points, const Class& kind, Size image) {
  if (points.size() > (kind.skeleton ? kind.skeleton->size() : 0))
    throw std::invalid_argument("an object has more points than its class");
  Pose pose{kind.skeleton};
  for (const Json& point : points) {
    const std::vector<float> own = coordinates_in(point, 3);
    const Box place = clip(Box{own[0], own[1]}, image);
    pose.points.push_back(own[2] >= 1 ? Keypoint{place.x1, place.y1, own[2] >= 2 ? 2.0F : 1.0F} : Keypoint());
  }
  if (std::ranges::none_of(pose.points, &Keypoint::is_there)) return nullptr;
  pose.points.resize(kind.skeleton->size());
  return std::make_shared<const Pose>(std::move(pose));
}

Instance object_from(const Json& json, const std::vector<Class>& classes, Size image) {
  const auto has = [&](const char* key) { return json.contains(key) && !json[key].is_null(); };
  const Json& index = json.at("class");
  if (!index.is_number_integer() || index < 0 || index >= classes.size())
    throw std::invalid_argument("an object's class is unknown");
  Instance object{index.get<int>()};
  Polygons parts;
  for (const Json& part : has("outline") ? json["outline"] : Json::array()) {
    if (Polygon inside = clip(coordinates_in(part), image); !inside.empty()) parts.push_back(std::move(inside));
  }
  if (!parts.empty()) {
    object.box = polygons_bounds(parts);
    object.area = polygons_area(parts);
    object.mask = std::move(parts);
  } else if (has("oriented")) {
    const std::vector<float> own = coordinates_in(json["oriented"], 5);
    object.oriented = canonical({own[0], own[1], std::abs(own[2]), std::abs(own[3]), own[4]});
    object.box = clip(bounds_of(*object.oriented), image);
    object.area = object.oriented->area();
  } else if (has("box") || !has("outline")) {
    object.box = box_within(json.at("box"), image);
    object.area = object.box.area();
  }
  if (has("points")) object.pose = pose_from(json["points"], classes[object.class_index], image);
  if (has("score")) object.score = std::clamp(json["score"].get<float>(), 0.0F, 1.0F);
  return object;
}

[[noreturn]] void refuse_name(std::string message) {
  fail(Failure::usage, "bad-class-name", std::move(message), "give each class and point a short name of its own");
}

}  // namespace

Box box_within(const Json& corners, Size image) {
  const std::vector<float> own = coordinates_in(corners, 4);
  return clip(
      Box{std::min(own[0], own[2]), std::min(own[1], own[3]), std::max(own[0], own[2]), std::max(own[1], own[3])},
      image);
}

Json objects_json(std::span<const Instance> objects) {
  Json list = Json::array();
  for (const Instance& object : objects) {
    const Box& box = object.box;
    Json json{{"class", object.class_index}, {"box", rounded_list({box.x1, box.y1, box.x2, box.y2})}};
    if (const auto* parts = std::get_if<Polygons>(&object.mask)) {
      for (const Polygon& part : *parts) json["outline"].push_back(rounded_list(part));
    } else if (const std::optional<OrientedBox>& own = object.oriented) {
      json["oriented"] = rounded_list({own->x, own->y, own->width, own->height, own->radians}, 1e4);
    }
    for (const Keypoint& point : object.pose ? object.pose->points : std::vector<Keypoint>()) {
      json["points"].push_back(rounded_list({point.x, point.y}));
      json["points"].back().push_back(visibility_of(point));
    }
    if (object.score < 1) json["score"] = rounded_list({object.score}, 1e3)[0];
    list.push_back(std::move(json));
  }
  return list;
}

std::vector<Instance> objects_from(const Json& json, const std::vector<Class>& classes, Size image) {
  if (!json.is_array()) throw std::invalid_argument("the objects must be a list");
  std::vector<Instance> objects;
  for (const Json& one : json) {
    Instance object = object_from(one, classes, image);
    if (object.box.area() > 0) objects.push_back(std::move(object));
  }
  return objects;
}

Json class_json(const Class& one) {
  const Skeleton skeleton = one.skeleton ? *one.skeleton : Skeleton();
  return {{"name", one.name},
          {"points", skeleton.names},
          {"edges", skeleton.edges},
          {"mirror", skeleton.mirror},
          {"sigmas", skeleton.sigmas}};
}

Class class_from(const Json& json, int64_t index) {
  Class one{json.at("name").get<std::string>(), index};
  SkeletonLists lists{.names = json.at("points").get<std::vector<std::string>>(),
                      .mirror = json.at("mirror").get<std::vector<double>>(),
                      .sigmas = json.at("sigmas").get<std::vector<double>>()};
  for (const Json& edge : json.at("edges"))
    lists.edges.insert(lists.edges.end(), {edge.at(0).get<double>() + 1, edge.at(1).get<double>() + 1});
  if (Findings unreported; !lists.names.empty())
    one.skeleton = std::make_shared<const Skeleton>(skeleton_from(lists, {}, unreported));
  return one;
}

std::string checked_name(std::string_view name) {
  constexpr size_t most_bytes = 200;
  if (name.size() > most_bytes) refuse_name(fmt::format("a name may have at most {} bytes", most_bytes));
  std::string own = compose(trim(Json::parse(json_text(name)).get<std::string>()));
  if (own.empty()) refuse_name("a name cannot be empty");
  if (std::ranges::any_of(own, [](unsigned char byte) { return byte < ' '; }))
    refuse_name("a name must be one line of text");
  return own;
}

std::shared_ptr<const Skeleton> with_points(const Skeleton* skeleton, const std::vector<std::string>& names) {
  constexpr size_t most_points = 200;
  Skeleton own = skeleton != nullptr ? *skeleton : Skeleton();
  if (names.size() < own.size()) refuse_name("a class's points can be renamed or added, but not removed");
  if (names.size() > most_points) refuse_name(fmt::format("a class may have at most {} points", most_points));
  if (names.empty()) return nullptr;
  const bool has_more = names.size() > own.size();
  own.names.clear();
  for (std::set<std::string> taken; const std::string& name : names) {
    if (!taken.insert(fold(own.names.emplace_back(checked_name(name)))).second)
      refuse_name(fmt::format("two points are called \"{}\"", own.names.back()));
  }
  if (has_more) {
    own.mirror.clear();
    own.sigmas = usual_sigmas(own.names);
  }
  return std::make_shared<const Skeleton>(std::move(own));
}

}  // namespace lanner
