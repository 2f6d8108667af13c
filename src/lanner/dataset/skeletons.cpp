#include "lanner/dataset/skeletons.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// Nothing unless all are whole, and name one of `count` points.
std::optional<std::vector<int>> point_indices(const std::vector<double>& numbers, int first, size_t count) {
  std::vector<int> indices;
  for (const double number : numbers) {
    if (!(number >= first && number - first < static_cast<double>(count) && number == std::floor(number)))
      return std::nullopt;
    indices.push_back(static_cast<int>(number) - first);
  }
  return indices;
}

}  // namespace

std::vector<double>* SkeletonLists::numbers_under(std::string_view key) {
  return key == "skeleton"                                                     ? &edges
         : key == "flip_idx"                                                   ? &mirror
         : is_one_of(key, {"sigmas", "kpt_oks_sigmas", "keypoint_oks_sigmas"}) ? &sigmas
                                                                               : nullptr;
}

std::vector<std::string> numbered_points(size_t count) {
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

Skeleton skeleton_from(const SkeletonLists& lists, const Place& place, Findings& findings) {
  Skeleton skeleton;
  std::set<std::string> taken;
  for (const std::string& written : lists.names) {
    std::string name = compose(trim(written));
    while (name.empty() || !taken.insert(name).second) name += fmt::format("#{}", skeleton.size());
    skeleton.names.push_back(std::move(name));
  }
  const size_t count = skeleton.size();
  const auto warn = [&](const std::vector<double>& list, std::string_view rule) {
    if (list.empty()) return;
    Place own = place;
    own.excerpt = fmt::format("{} {} points", rule, count);
    findings.add(problems::bad_skeleton, std::move(own));
  };

  const auto ends = point_indices(lists.edges, std::ranges::count(lists.edges, 0) > 0 ? 0 : 1, count);
  if (ends && ends->size() % 2 == 0) {
    for (size_t i = 0; i < ends->size(); i += 2) skeleton.edges.emplace_back((*ends)[i], (*ends)[i + 1]);
  } else {
    warn(lists.edges, "`skeleton` must be pairs of the");
  }

  const std::vector<int> mirror = point_indices(lists.mirror, 0, count).value_or(std::vector<int>());
  bool is_mutual = mirror.size() == count;
  for (int i = 0; is_mutual && i < std::ssize(mirror); ++i) is_mutual = mirror[mirror[i]] == i;
  if (is_mutual) skeleton.mirror = mirror;
  if (!is_mutual) warn(lists.mirror, "`flip_idx` must swap pairs, counted from 0, and list all the");

  if (lists.sigmas.size() == count &&
      std::ranges::all_of(lists.sigmas, [](double sigma) { return sigma > 0 && std::isfinite(sigma); })) {
    skeleton.sigmas = lists.sigmas;
  } else {
    warn(lists.sigmas, "the sigmas must be a positive number for each of the");
  }
  return skeleton;
}

Json skeleton_json(const Skeleton& skeleton) {
  Json json{{"keypoints", skeleton.names}, {"skeleton", Json::array()}};
  for (const auto& [from, to] : skeleton.edges) json["skeleton"].push_back({from + 1, to + 1});
  if (!skeleton.mirror.empty()) json["flip_idx"] = skeleton.mirror;
  if (!skeleton.sigmas.empty() && skeleton.sigmas != usual_sigmas(skeleton.names)) json["sigmas"] = skeleton.sigmas;
  return json;
}

std::vector<double> usual_sigmas(const std::vector<std::string>& names) {
  std::map<std::string, double> person{{"nose", 0.026}};
  for (const auto& [part, sigma] : {std::pair{"eye", 0.025},
                                    {"ear", 0.035},
                                    {"shoulder", 0.079},
                                    {"elbow", 0.072},
                                    {"wrist", 0.062},
                                    {"hip", 0.107},
                                    {"knee", 0.087},
                                    {"ankle", 0.089}}) {
    for (const std::string side : {"left", "right"}) person[side + part] = sigma;
  }
  std::vector<double> sigmas;
  for (const std::string& name : names) {
    if (const auto entry = person.extract(plain_key(name))) sigmas.push_back(entry.mapped());
  }
  if (!person.empty() || sigmas.size() != names.size()) sigmas.assign(names.size(), Skeleton::usual_sigma);
  return sigmas;
}

std::vector<int> places_in(const Skeleton& to, const Skeleton& from) {
  std::map<std::string_view, int> place_of_name;
  for (int place = 0; const std::string& name : to.names) place_of_name.emplace(name, place++);
  std::vector<int> places;
  for (const std::string& name : from.names) places.push_back(place_of_name.try_emplace(name, -1).first->second);
  return places;
}

void add_skeleton(Skeleton& whole, const Skeleton& part) {
  std::vector<int> places = places_in(whole, part);
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] >= 0) continue;
    places[i] = static_cast<int>(whole.size());
    whole.names.push_back(part.names[i]);
    whole.mirror.clear();  // nothing is known of the new point's partner
    if (!whole.sigmas.empty()) whole.sigmas.push_back(Skeleton::usual_sigma);
  }
  std::set<std::pair<int, int>> edges(whole.edges.begin(), whole.edges.end());
  for (const auto& [from, to] : part.edges) {
    if (!edges.contains({places[to], places[from]}) && edges.emplace(places[from], places[to]).second)
      whole.edges.emplace_back(places[from], places[to]);
  }
  if (part.size() != whole.size()) return;
  if (whole.mirror.empty()) {
    whole.mirror = part.mirror;
    for (size_t i = 0; i < part.mirror.size(); ++i) whole.mirror[places[i]] = places[part.mirror[i]];
  }
  if (whole.sigmas.empty()) {
    whole.sigmas = part.sigmas;
    for (size_t i = 0; i < part.sigmas.size(); ++i) whole.sigmas[places[i]] = part.sigmas[i];
  }
}

std::vector<Keypoint> points_at(const std::vector<Keypoint>& points, const std::vector<int>& places, size_t count) {
  std::vector<Keypoint> placed(count);
  for (size_t i = 0; i < std::min(points.size(), places.size()); ++i) {
    if (places[i] >= 0) placed[places[i]] = points[i];
  }
  return placed;
}

std::shared_ptr<const Pose> pose_in(const std::shared_ptr<const Skeleton>& skeleton, const Pose& pose) {
  if (!skeleton) return nullptr;
  Pose own{skeleton, points_at(pose.points, places_in(*skeleton, *pose.skeleton), skeleton->size()), pose.area};
  return std::ranges::any_of(own.points, &Keypoint::is_there) ? std::make_shared<const Pose>(std::move(own)) : nullptr;
}

}  // namespace lanner
