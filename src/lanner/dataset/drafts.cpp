#include "lanner/dataset/drafts.h"

#include "lanner/base/json.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/side_lists.h"

namespace lanner {
namespace {

constexpr SideList drafts_list{
    .suffix = drafts_suffix,
    .version = 1,
    .key = "images",
    .code = "bad-drafts",
    .message = "the list of the labels that a model drafted is damaged",
    .help = "copy it again from the drafts' folder; or if every draft has been checked, delete it"};
constexpr float whole_pixel = 1;  // some tools round what they save

/// In any order. An object whose points were not read is as drafted.
bool has_drafted_points(const Instance& object, const Polygon& drafted) {
  if (!object.pose) return true;
  bool all_stay = places_of(object.pose->points).size() == drafted.size();
  for (size_t i = 0; all_stay && i < drafted.size(); i += 2) {
    all_stay = std::ranges::any_of(object.pose->points, [&](const Keypoint& point) {
      return std::abs(point.x - drafted[i]) < whole_pixel && std::abs(point.y - drafted[i + 1]) < whole_pixel;
    });
  }
  return all_stay;
}

}  // namespace

void write_drafts(const fs::path& folder, const Drafts& drafts) {
  Json images = Json::array();
  for (const auto& [content_hash, draft] : drafts) {
    Json objects = Json::array();
    for (const auto& [name, box, points] : draft) {
      objects.push_back({name, box.x1, box.y1, box.x2, box.y2});
      if (!points.empty()) objects.back().push_back(points);
    }
    images.push_back({{"content", content_hash}, {"objects", std::move(objects)}});
  }
  write_side_list(drafts_list, folder, std::move(images));
}

Drafts read_drafts(const fs::path& file) {
  Drafts drafts;
  read_side_list(drafts_list, file, [&](const Json& image) {
    Draft draft;
    for (const Json& object : image.at("objects"))
      draft.push_back({object.at(0).get<std::string>(), Box{object.at(1), object.at(2), object.at(3), object.at(4)},
                       object.size() > 5 ? object[5].get<Polygon>() : Polygon()});
    drafts.emplace(image.at("content").get<uint64_t>(), std::move(draft));
  });
  return drafts;
}

DraftJudge::DraftJudge(const Labels& labels, const ClassTable& table) : drafts_(labels.drafts) {
  for (size_t i = 0; !drafts_.empty() && i < labels.classes.size(); ++i)
    index_of_name_.emplace(compose(trim(labels.classes[i].name)), table.index_of_entry[i]);
}

bool DraftJudge::is_uncorrected(const ImageRecord& record, const LabelledImage& image) const {
  const auto [first, end] = drafts_.equal_range(image.content_hash);
  if (first == end) return !record.labels.empty() && std::ranges::all_of(record.labels, &Label::is_scored);
  return std::any_of(first, end, [&](const auto& entry) { return is_as_drafted(entry.second, image); });
}

bool DraftJudge::is_as_drafted(const Draft& draft, const LabelledImage& image) const {
  std::vector<bool> was_drafted(image.objects.size());
  for (const auto& [name, box, points] : draft) {
    const auto index = index_of_name_.find(name);
    if (index == index_of_name_.end()) return false;
    bool is_there = index->second == ClassTable::left_out;
    for (size_t i = 0; i < image.objects.size(); ++i) {
      if (image.objects[i].class_index == index->second && greatest_gap(image.objects[i].box, box) < whole_pixel &&
          has_drafted_points(image.objects[i], points))
        was_drafted[i] = is_there = true;
    }
    if (!is_there) return false;
  }
  return std::ranges::count(was_drafted, false) == 0;
}

}  // namespace lanner
