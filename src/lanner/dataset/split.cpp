#include "lanner/dataset/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "lanner/base/random.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr int64_t most_set_aside = 5000;

using Group = std::vector<size_t>;

/// Images that must stay together, in an order that the seed decides.
std::vector<Group> shuffled_groups(const std::vector<LabelledImage>& images, uint64_t seed) {
  std::vector<size_t> leader(images.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](size_t i) {
    while (leader[i] != i) i = leader[i] = leader[leader[i]];
    return i;
  };
  std::map<std::string, size_t> first_with;
  for (size_t i = 0; i < images.size(); ++i) {
    const auto join = [&](const std::string& key) {
      leader[find(i)] = find(first_with.try_emplace(key, i).first->second);
    };
    if (images[i].content_hash != 0) join(fmt::format("/{}", images[i].content_hash));
    const std::string name = images[i].file.path.filename();
    if (const size_t mark = name.find(".rf."); mark != std::string::npos) join(name.substr(0, mark));
  }
  std::map<size_t, Group> by_leader;
  for (size_t i = 0; i < images.size(); ++i) by_leader[find(i)].push_back(i);

  const Random random(seed, 0, "validation split");
  std::multimap<uint64_t, Group> by_draw;
  for (auto& [first, group] : by_leader) {
    uint64_t key = 0;
    for (const size_t i : group) key = std::max(key, images[i].content_hash);
    by_draw.emplace(random.at(key != 0 ? key : first), std::move(group));
  }
  std::vector<Group> groups;
  groups.reserve(by_draw.size());
  for (auto& [draw, group] : by_draw) groups.push_back(std::move(group));
  return groups;
}

std::vector<bool> choose_validation(const std::vector<LabelledImage>& images, uint64_t seed) {
  const auto count_objects = [&](const Group& group, std::map<int, int64_t>& counts) {
    for (const size_t i : group) {
      for (const Instance& object : images[i].objects) {
        if (!object.crowd) ++counts[object.class_index];
      }
    }
  };
  const std::vector<Group> groups = shuffled_groups(images, seed);
  std::map<int, int64_t> left_in_train;
  for (const Group& group : groups) count_objects(group, left_in_train);

  std::vector<bool> chosen(images.size());
  int64_t wanted = std::clamp<int64_t>((std::ssize(images) + 2) / 5, 1, most_set_aside);
  bool has_objects = false;
  for (const Group& group : groups) {
    if (wanted <= 0) break;
    std::map<int, int64_t> own;
    count_objects(group, own);
    const bool takes_a_class =
        std::ranges::any_of(own, [&](const auto& entry) { return left_in_train[entry.first] == entry.second; });
    const bool leaves_no_objects = own.empty() && !has_objects && wanted <= std::ssize(group);
    if (takes_a_class || leaves_no_objects) continue;
    for (const auto& [class_index, count] : own) left_in_train[class_index] -= count;
    for (const size_t i : group) chosen[i] = true;
    wanted -= std::ssize(group);
    has_objects |= !own.empty();
  }
  return has_objects ? chosen : std::vector<bool>(images.size());
}

}  // namespace

void ensure_validation_split(Dataset& dataset, uint64_t seed, const Observer& observer,
                             const std::function<bool(const LabelledImage&)>& was_set_aside) {
  if (dataset.splits.empty()) return;
  if (dataset.find_split("train") == nullptr) {
    observer.diagnostic(
        {.code = "no-train-split",
         .severity = Severity::warning,
         .message = fmt::format("there is no training split, so the {} split is trained on", dataset.splits[0].name),
         .help = "if there are training images, name the folder that holds every split"});
    dataset.splits[0].name = "train";
  }
  if (dataset.find_split("val") != nullptr) return;

  const auto train = std::ranges::find(dataset.splits, "train", &Split::name);
  std::vector<bool> chosen;
  if (was_set_aside) std::ranges::transform(train->images, std::back_inserter(chosen), was_set_aside);
  if (!was_set_aside || std::ranges::count(chosen, false) == 0) chosen = choose_validation(train->images, seed);
  Split val{.name = "val"};
  std::vector<LabelledImage> kept;
  for (size_t i = 0; i < chosen.size(); ++i) (chosen[i] ? val.images : kept).push_back(std::move(train->images[i]));
  train->images = std::move(kept);
  if (val.images.empty()) {
    val.images = train->images;
    observer.diagnostic(
        {.code = "validating-on-train",
         .severity = Severity::warning,
         .message = "no image can be spared for validation, so scores are of the training images and too good",
         .help = "label more images"});
  } else {
    observer.diagnostic(
        {.code = "made-validation-split",
         .severity = Severity::note,
         .count = std::ssize(val.images),
         .message = fmt::format("there is no validation split, so {} of {} were set aside (seed {})",
                                format_count(std::ssize(val.images)), count_of(std::ssize(chosen), "image"), seed),
         .help =
             "if the images are frames of a video, make the split yourself: neighbouring frames flatter the scores"});
  }
  dataset.splits.insert(train + 1, std::move(val));
}

}  // namespace lanner
