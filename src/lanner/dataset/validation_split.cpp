
#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "lanner/base/random.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/training_data.h"

namespace lanner {
namespace {

constexpr int64_t most_set_aside = 5000;

using Group = std::vector<size_t>;

/// Images that must stay together, in an order that the seed decides. Those of the scene `divided` need not.
std::vector<Group> shuffled_groups(const std::vector<LabelledImage>& images, uint64_t seed, uint64_t divided) {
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
    if (images[i].scene != 0 && images[i].scene != divided) join(fmt::format("//{}", images[i].scene));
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

int64_t fifth_of(int64_t images) { return std::clamp<int64_t>((images + 2) / 5, 1, most_set_aside); }

/// The images of one group that may be set aside, which drafts may not.
struct LabelledGroup {
  Group images;
  std::set<int> classes;
  bool is_scene = false;
};

/// A validation split as it grows.
struct Selection {
  std::vector<bool> chosen;
  int64_t count = 0;
  int64_t wanted = 0;  ///< images still to choose
  std::set<int> classes;
  std::map<int, int64_t> groups_in_train;  ///< of each class

  bool can_spare(const LabelledGroup& group) const {
    return !chosen[group.images[0]] &&
           std::ranges::all_of(group.classes, [&](int own) { return groups_in_train.at(own) > 1; });
  }

  void take(const LabelledGroup& group) {
    for (const size_t i : group.images) chosen[i] = true;
    for (const int own : group.classes) --groups_in_train[own];
    classes.insert(group.classes.begin(), group.classes.end());
    count += std::ssize(group.images);
    wanted -= std::ssize(group.images);
  }
};

class ValidationChooser {
 public:
  /// Groups are taken in their order.
  ValidationChooser(const std::vector<LabelledImage>& images, const std::vector<Side>& sides,
                    const std::vector<Group>& groups)
      : start_{std::vector<bool>(images.size())} {
    for (const Group& group : groups) {
      const auto has = [&](Side side) {
        return std::ranges::any_of(group, [&](size_t i) { return sides[i] == side; });
      };
      const Side usual = has(Side::train) ? Side::train : has(Side::val) ? Side::val : Side::either;
      std::map<Side, LabelledGroup> parts;
      for (const size_t i : group) {
        if (images[i].is_draft) continue;
        LabelledGroup& part = parts[sides[i] == Side::either ? usual : sides[i]];
        part.images.push_back(i);
        part.is_scene |= images[i].scene != 0;
        for (const Instance& object : images[i].objects) {
          if (!object.crowd) part.classes.insert(object.class_index);
        }
      }
      for (auto& [side, part] : parts) {
        for (const int own : part.classes) ++start_.groups_in_train[own];
        if (side == Side::val) start_.take(part);
        if (side != Side::either) continue;
        for (const int own : part.classes) holders_[own].push_back(open_.size());
        open_images_ += std::ssize(part.images);
        open_.push_back(std::move(part));
      }
    }
    const bool has_enough = start_.count > 0 && open_images_ < 5;
    start_.wanted = open_images_ == 0 || has_enough ? 0 : fifth_of(open_images_);
  }

  int64_t wanted() const { return start_.count + start_.wanted; }

  /// A plain draw, unless that misses a class. Then the rarest classes choose first, in a few different ways, since one
  /// class's choice may leave another none.
  Selection choose() const {
    constexpr size_t ways = 16;
    std::vector<int> rarest_first;
    for (const auto& [own, groups] : holders_) {
      if (start_.groups_in_train.at(own) > 1) rarest_first.push_back(own);
    }
    std::ranges::stable_sort(rarest_first, {}, [&](int own) { return holders_.at(own).size(); });
    Selection best = filled(start_);
    const auto is_in_best = [&](int own) { return best.classes.contains(own); };
    for (size_t way = 0; way < ways && !std::ranges::all_of(rarest_first, is_in_best); ++way) {
      Selection selection = start_;
      Random random(0, way, "rare classes");
      for (const int own : rarest_first) add_class(selection, holders_.at(own), own, way == 0 ? 0 : random.next() >> 1);
      selection = filled(std::move(selection));
      if (selection.classes.size() > best.classes.size()) best = std::move(selection);
    }
    return best.classes.empty() ? start_ : best;
  }

 private:
  Selection filled(Selection selection) const {
    for (const LabelledGroup& group : open_) {
      if (selection.wanted <= 0) break;
      const int64_t size = std::ssize(group.images);
      const bool leaves_no_objects = group.classes.empty() && selection.classes.empty() && selection.wanted <= size;
      const bool is_long_scene = group.is_scene && size > selection.wanted + start_.wanted;
      if (selection.can_spare(group) && !leaves_no_objects && !is_long_scene) selection.take(group);
    }
    return selection;
  }

  /// A long scene serves only where nothing else does, and never takes val past half of the images.
  void add_class(Selection& selection, const std::vector<size_t>& holders, int own, size_t first) const {
    for (const int64_t longest_scene : {start_.wanted, open_images_ / 2 - (selection.count - start_.count)}) {
      for (size_t i = 0; i < holders.size() && !selection.classes.contains(own); ++i) {
        const LabelledGroup& group = open_[holders[(first + i) % holders.size()]];
        if (selection.can_spare(group) && (!group.is_scene || std::ssize(group.images) <= longest_scene))
          selection.take(group);
      }
    }
  }

  Selection start_;  ///< of the images whose side was given
  std::vector<LabelledGroup> open_;
  int64_t open_images_ = 0;
  std::map<int, std::vector<size_t>> holders_;  ///< of each class, among `open_`
};

/// Where nearly all is one scene, as one video is, the end of that scene is set aside, so that few frames have a
/// neighbour on the other side.
std::vector<bool> choose_validation(const std::vector<LabelledImage>& images, const std::vector<Side>& sides,
                                    uint64_t seed, const Observer& observer) {
  const ValidationChooser chooser(images, sides, shuffled_groups(images, seed, 0));
  const Selection whole = chooser.choose();
  std::map<uint64_t, int64_t> sizes;
  for (const LabelledImage& image : images) {
    if (image.scene != 0 && !image.is_draft) ++sizes[image.scene];
  }
  if (sizes.empty() || 2 * whole.count >= chooser.wanted()) return whole.chosen;

  const auto [scene, size] = *std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
  std::vector<Group> groups = shuffled_groups(images, seed, scene);
  const auto frames =
      std::ranges::stable_partition(groups, [&](const Group& group) { return images[group[0]].scene != scene; });
  std::ranges::sort(frames, [&](const Group& a, const Group& b) {
    return ::strverscmp(images[a[0]].file.path.c_str(), images[b[0]].file.path.c_str()) > 0;
  });
  const Selection divided = ValidationChooser(images, sides, groups).choose();
  if (divided.count <= whole.count) return whole.chosen;
  observer.diagnostic(
      {.code = "divided-scene",
       .severity = Severity::warning,
       .count = size,
       .message = fmt::format(
           "{} of {} show nearly the same scene, so the last of them by name are set aside, and scores may be too good",
           format_count(size), count_of(std::ssize(images), "image")),
       .help = "label images of another scene, and put them in a folder called val"});
  return divided.chosen;
}

/// Drafts of a validation image, or of a scene that is otherwise all in val, would teach the model that image.
int64_t leave_out_drafts_of(const Split& val, Split& train) {
  std::set<uint64_t> contents;
  std::set<uint64_t> scenes;
  for (const LabelledImage& image : val.images) {
    if (image.content_hash != 0) contents.insert(image.content_hash);
    if (image.scene != 0) scenes.insert(image.scene);
  }
  for (const LabelledImage& image : train.images) {
    if (!image.is_draft) scenes.erase(image.scene);
  }
  return static_cast<int64_t>(std::erase_if(train.images, [&](const LabelledImage& image) {
    return image.is_draft && (contents.contains(image.content_hash) || scenes.contains(image.scene));
  }));
}

void warn_of_unjudged_classes(const Dataset& dataset, const Observer& observer) {
  const auto names_in = [&](std::string_view split) {
    std::set<std::string_view> names;
    for (const LabelledImage& image : dataset.find_split(split)->images) {
      for (const Instance& object : image.objects) {
        if (!object.crowd) names.insert(dataset.classes[object.class_index].name);
      }
    }
    return names;
  };
  std::vector<std::string_view> names;
  std::ranges::set_difference(names_in("train"), names_in("val"), std::back_inserter(names));
  if (names.empty()) return;
  observer.diagnostic({.code = "class-not-in-val",
                       .severity = Severity::warning,
                       .count = std::ssize(names),
                       .message = fmt::format("no image can be spared for {}, which the scores leave out: {}",
                                              count_of(std::ssize(names), "class", "classes"), excerpt_of_list(names)),
                       .help = "label more images of each, in other scenes"});
}

Split copy_to_validate_on(const Split& train, const Observer& observer) {
  Split val{"val", train.images};
  const bool has_only_drafts = std::ranges::all_of(
      val.images, [](const LabelledImage& image) { return image.is_draft || image.objects.empty(); });
  if (!has_only_drafts) std::erase_if(val.images, [](const LabelledImage& image) { return image.is_draft; });
  observer.diagnostic({.code = "validating-on-train",
                       .severity = Severity::warning,
                       .message = fmt::format("{}, so scores are of the training images and too good",
                                              has_only_drafts ? "all labels are drafts that nobody has corrected"
                                                              : "no image can be spared for validation"),
                       .help = has_only_drafts ? "correct some, or name the labelled data too" : "label more images"});
  return val;
}

}  // namespace

void ensure_validation_split(Dataset& dataset, uint64_t seed, const Observer& observer,
                             const std::function<Side(const LabelledImage&)>& side_of) {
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
  std::vector<Side> sides(train->images.size(), Side::either);
  if (side_of) std::ranges::transform(train->images, sides.begin(), side_of);
  if (std::ranges::count(sides, Side::val) == std::ssize(sides)) std::ranges::fill(sides, Side::either);
  const std::vector<bool> chosen = choose_validation(train->images, sides, seed, observer);
  const int64_t drafts = std::ranges::count(train->images, true, &LabelledImage::is_draft);
  Split val{.name = "val"};
  std::vector<LabelledImage> kept;
  for (size_t i = 0; i < chosen.size(); ++i) (chosen[i] ? val.images : kept).push_back(std::move(train->images[i]));
  train->images = std::move(kept);
  if (val.images.empty()) {
    dataset.splits.insert(train + 1, copy_to_validate_on(*train, observer));
    return;
  }
  std::string message = fmt::format("there is no validation split, so {} of {} were set aside (seed {})",
                                    format_count(std::ssize(val.images)), count_of(std::ssize(chosen), "image"), seed);
  if (drafts > 0) message += ", and none of the " + count_of(drafts, "uncorrected draft");
  if (const int64_t left_out = leave_out_drafts_of(val, *train); left_out > 0)
    message += fmt::format("; {} of those show a validation image, and are left out", format_count(left_out));
  observer.diagnostic(
      {.code = "made-validation-split",
       .severity = Severity::note,
       .count = std::ssize(val.images),
       .message = message,
       .help = "near-duplicates stay together; for scores that hold elsewhere, make a val split of other days or "
               "places"});
  dataset.splits.insert(train + 1, std::move(val));
  warn_of_unjudged_classes(dataset, observer);
}

std::vector<int> folds_of(const std::vector<LabelledImage>& images, int count, uint64_t seed) {
  std::vector<Group> groups = shuffled_groups(images, seed, 0);
  if (const Group largest = std::ranges::max(groups, {}, &Group::size); largest.size() * count > images.size())
    groups = shuffled_groups(images, seed, images[largest[0]].scene);
  std::ranges::stable_sort(groups, std::greater(), &Group::size);
  std::vector<int> folds(images.size());
  std::vector<size_t> sizes(count);
  for (const Group& group : groups) {
    const auto smallest = std::ranges::min_element(sizes);
    for (const size_t image : group) folds[image] = static_cast<int>(smallest - sizes.begin());
    *smallest += group.size();
  }
  return folds;
}

}  // namespace lanner
