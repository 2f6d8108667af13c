#include "lanner/runs/draft_record.h"

#include <fmt/format.h>

#include <map>

#include "lanner/base/json.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/checks/checks.h"
#include "lanner/geometry/rle.h"
#include "lanner/metrics/deviations.h"

namespace lanner {
namespace {

constexpr int drafts_version = 1;

/// A name that is not UTF-8 is a list of its bytes.
Json name_json(const std::string& name) {
  return Json::parse(json_text(name)) == name ? Json(name) : Json(std::vector<uint8_t>(name.begin(), name.end()));
}

std::string name_in(const Json& json) {
  if (json.is_string()) return json;
  const auto bytes = json.get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

Json whole_skeleton_json(const Skeleton& skeleton) {
  return {
      {"names", skeleton.names}, {"edges", skeleton.edges}, {"mirror", skeleton.mirror}, {"sigmas", skeleton.sigmas}};
}

Skeletons skeletons_in(const Json& record, int64_t classes) {
  Skeletons skeletons(classes);
  for (const Json& json : record.value("skeletons", Json::array())) {
    Skeleton own{json.at("names"), json.at("edges"), json.at("mirror"), json.at("sigmas")};
    const auto is_point = [&](int index) { return index >= 0 && index < std::ssize(own.names); };
    const auto is_edge = [&](const auto& edge) { return is_point(edge.first) && is_point(edge.second); };
    if (own.sigmas.size() != own.size() || (!own.mirror.empty() && own.mirror.size() != own.size()) ||
        !std::ranges::all_of(own.mirror, is_point) || !std::ranges::all_of(own.edges, is_edge))
      throw std::invalid_argument("a skeleton does not fit its points");
    skeletons.at(json.at("class")) = std::make_shared<Skeleton>(std::move(own));
  }
  return skeletons;
}

/// A region to ignore keeps only its box. A point that is there is visible.
void add_finer_shapes(const Instance& object, Json& row) {
  if (object.crowd) return;
  if (const auto& box = object.oriented) row["turned"] = {box->x, box->y, box->width, box->height, box->radians};
  if (!object.pose || std::ranges::none_of(object.pose->points, &Keypoint::is_there)) return;
  for (const Keypoint& point : object.pose->points)
    row["points"].push_back(point.is_there() ? Json{point.x, point.y} : Json());
}

void read_finer_shapes(const Json& row, const std::shared_ptr<const Skeleton>& skeleton, Instance& object) {
  if (row.contains("turned"))
    object.oriented = std::make_from_tuple<OrientedBox>(row["turned"].get<std::array<float, 5>>());
  if (!row.contains("points")) return;
  if (!skeleton || row["points"].size() != skeleton->size())
    throw std::invalid_argument("points do not fit their class");
  Pose pose{skeleton};
  for (const Json& point : row["points"])
    pose.points.push_back(point.is_null() ? Keypoint() : Keypoint{point.at(0), point.at(1), 2});
  object.pose = std::make_shared<Pose>(std::move(pose));
}

Instance draft_from(const Json& row, const Skeletons& skeletons) {
  const auto [x1, y1, x2, y2] = row.at("corners").get<std::array<float, 4>>();
  Instance object{.class_index = row.at("class"), .box = {x1, y1, x2, y2}, .crowd = row.at("ignored")};
  object.area = object.box.area();
  if (row.contains("segmentation")) {
    const Json& mask = row["segmentation"];
    const Rle runs{{mask.at("size").at(1), mask.at("size").at(0)},
                   parse_rle_counts(mask.at("counts").get<std::string>()).value()};
    if (!rle_is_whole(runs)) throw std::invalid_argument("a mask does not fill its picture");
    object.mask = runs;
  }
  if (object.class_index < 0 || object.class_index >= std::ssize(skeletons))
    throw std::invalid_argument("a class is unknown");
  read_finer_shapes(row, skeletons[object.class_index], object);
  return object;
}

std::vector<LabelledImage> drafts_in(const fs::path& file, int64_t classes) {
  try {
    const Json record = Json::parse(read_file(file));
    require_known_format(file, record.at("format_version").dump(), drafts_version);
    const Skeletons skeletons = skeletons_in(record, classes);
    std::vector<LabelledImage> pictures;
    for (const Json& one : record.at("pictures")) {
      pictures.push_back({.file = {.path = file.parent_path() / name_in(one.at("file"))},
                          .content_hash = content_hash_of(one.at("digest")),
                          .is_draft = true});
      for (const Json& row : one.at("objects")) pictures.back().objects.push_back(draft_from(row, skeletons));
    }
    return pictures;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(Failure::refused, "damaged-run", fmt::format("{} is damaged: {}", file.string(), error.what()),
         "put that file back; or delete it, and the pictures are labelled again", {.file = file});
  }
}

}  // namespace

void write_drafts(const fs::path& file, std::span<const LabelledImage> pictures) {
  Json all = Json::array();
  std::map<int, const Skeleton*> skeletons;
  for (const LabelledImage& picture : pictures) {
    Json rows = Json::array();
    for (const Instance& object : picture.objects) {
      const auto [x1, y1, x2, y2] = object.box;
      rows.push_back({{"class", object.class_index}, {"corners", {x1, y1, x2, y2}}, {"ignored", object.crowd}});
      if (object.rle() != nullptr) rows.back()["segmentation"] = rle_json(*object.rle());
      add_finer_shapes(object, rows.back());
      if (rows.back().contains("points")) skeletons[object.class_index] = object.pose->skeleton.get();
    }
    const fs::path& path = picture.file.path;
    all.push_back({{"file", name_json(path.parent_path() == file.parent_path() ? path.filename() : path)},
                   {"digest", fmt::format("{:016x}", picture.content_hash)},
                   {"objects", rows}});
  }
  Json record{{"format_version", drafts_version}, {"pictures", std::move(all)}};
  for (const auto& [index, skeleton] : skeletons)
    record["skeletons"].emplace_back(whole_skeleton_json(*skeleton))["class"] = index;
  write_output(file, json_text(record, -1) + "\n");
}

std::vector<LabelledImage> read_drafts(const fs::path& file, int64_t classes, const LoadOptions& options,
                                       const Observer& observer) {
  std::vector<LabelledImage> recorded = drafts_in(file, classes), pictures;
  std::vector<DecodedImage> decoded;
  for (const LabelledImage& picture : recorded) decoded.push_back({picture.file});
  decode_all(decoded, fs::absolute(file), false, options, observer);
  Diagnostic lost{.code = "unlabelled-unreadable",
                  .severity = Severity::warning,
                  .count = 0,
                  .help = "bring them back, and the run learns from them again"};
  for (size_t i = 0; i < recorded.size(); ++i) {
    if (!decoded[i].fault && decoded[i].content_hash == recorded[i].content_hash) {
      pictures.emplace_back(std::move(recorded[i])).file = decoded[i].file;
    } else if (lost.count++ < 10) {
      lost.examples.push_back({.file = recorded[i].file.path});
    }
  }
  lost.message = fmt::format("left out {} that went missing or changed", count_of(lost.count, "unlabelled picture"));
  if (lost.count > 0) observer.diagnostic(lost);
  return pictures;
}

}  // namespace lanner
