#include "lanner/dataset/training_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "lanner/base/random.h"
#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/text.h"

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

int64_t wanted_of(const std::vector<LabelledImage>& images) {
  return std::clamp<int64_t>((std::ssize(images) + 2) / 5, 1, most_set_aside);
}

/// Takes groups in their order.
std::vector<bool> choose_groups(const std::vector<LabelledImage>& images, const std::vector<Group>& groups) {
  const auto count_objects = [&](const Group& group, std::map<int, int64_t>& counts) {
    for (const size_t i : group) {
      for (const Instance& object : images[i].objects) {
        if (!object.crowd) ++counts[object.class_index];
      }
    }
  };
  std::map<int, int64_t> left_in_train;
  for (const Group& group : groups) count_objects(group, left_in_train);

  std::vector<bool> chosen(images.size());
  int64_t wanted = wanted_of(images);
  bool has_objects = false;
  for (const Group& group : groups) {
    if (wanted <= 0) break;
    std::map<int, int64_t> own;
    count_objects(group, own);
    const bool takes_a_class =
        std::ranges::any_of(own, [&](const auto& entry) { return left_in_train[entry.first] == entry.second; });
    const bool leaves_no_objects = own.empty() && !has_objects && wanted <= std::ssize(group);
    const bool is_long_scene = images[group[0]].scene != 0 && std::ssize(group) > wanted + wanted_of(images);
    if (takes_a_class || leaves_no_objects || is_long_scene) continue;
    for (const auto& [class_index, count] : own) left_in_train[class_index] -= count;
    for (const size_t i : group) chosen[i] = true;
    wanted -= std::ssize(group);
    has_objects |= !own.empty();
  }
  return has_objects ? chosen : std::vector<bool>(images.size());
}

/// Where nearly all is one scene, as one video is, the end of that scene is set aside, so that few frames have a
/// neighbour on the other side.
std::vector<bool> choose_validation(const std::vector<LabelledImage>& images, uint64_t seed, const Observer& observer) {
  std::vector<bool> chosen = choose_groups(images, shuffled_groups(images, seed, 0));
  std::map<uint64_t, int64_t> sizes;
  for (const LabelledImage& image : images) {
    if (image.scene != 0) ++sizes[image.scene];
  }
  if (sizes.empty() || 2 * std::ranges::count(chosen, true) >= wanted_of(images)) return chosen;

  const auto [scene, size] = *std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
  std::vector<Group> groups = shuffled_groups(images, seed, scene);
  const auto frames =
      std::ranges::stable_partition(groups, [&](const Group& group) { return images[group[0]].scene != scene; });
  std::ranges::sort(frames, [&](const Group& a, const Group& b) {
    return ::strverscmp(images[a[0]].file.path.c_str(), images[b[0]].file.path.c_str()) > 0;
  });
  std::vector<bool> divided = choose_groups(images, groups);
  if (std::ranges::count(divided, true) <= std::ranges::count(chosen, true)) return chosen;
  observer.diagnostic(
      {.code = "divided-scene",
       .severity = Severity::warning,
       .count = size,
       .message = fmt::format(
           "{} of {} show nearly the same scene, so the last of them by name are set aside, and scores may be too good",
           format_count(size), count_of(std::ssize(images), "image")),
       .help = "label images of another scene, and put them in a folder called val"});
  return divided;
}

/// Four corners with right angles, as tools write a box where they must write an outline.
bool is_rectangle(const Mask& mask) {
  const auto* parts = std::get_if<Polygons>(&mask);
  if (parts == nullptr || parts->size() != 1) return false;
  const Polygon& p = parts->front();
  if (p.size() != 8 && (p.size() != 10 || p[0] != p[8] || p[1] != p[9])) return false;
  // Its diagonals are equal, and share their middle.
  const float diagonal = std::hypot(p[4] - p[0], p[5] - p[1]);
  const float gap = std::max(std::abs(diagonal - std::hypot(p[6] - p[2], p[7] - p[3])),
                             std::hypot(p[0] + p[4] - p[2] - p[6], p[1] + p[5] - p[3] - p[7]));
  return gap <= 0.01F * diagonal;
}

constexpr float smallest_side = 4;

/// Visits the objects of the first split, which is train where there is one.
template <typename Visit>
void for_training_objects(const Dataset& dataset, const Visit& visit) {
  if (dataset.splits.empty()) return;
  for (const LabelledImage& image : dataset.splits.front().images) {
    for (const Instance& object : image.objects) {
      if (!object.crowd) visit(image, object);
    }
  }
}

/// The name of the right-hand twin of a left-hand class; empty for any other.
std::string mirrored(std::string name) {
  if (const size_t at = name.find("left"); at != std::string::npos) return name.replace(at, 4, "right");
  const auto is_gap = [](char letter) { return letter == '_' || letter == '-' || letter == ' '; };
  if (name.size() > 2 && name.front() == 'l' && is_gap(name[1])) return name.replace(0, 1, "r");
  if (name.size() > 2 && name.back() == 'l' && is_gap(name[name.size() - 2]))
    return name.replace(name.size() - 1, 1, "r");
  return "";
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
  if (!was_set_aside || std::ranges::count(chosen, false) == 0)
    chosen = choose_validation(train->images, seed, observer);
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
         .help = "near-duplicates stay together; for scores that hold elsewhere, make a val split of other days or "
                 "places"});
  }
  dataset.splits.insert(train + 1, std::move(val));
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

void warn_of_small_objects(const Dataset& dataset, int long_side, const Observer& observer) {
  Diagnostic diagnostic{.code = "small-objects", .severity = Severity::warning, .count = 0};
  int64_t total = 0;
  for_training_objects(dataset, [&](const LabelledImage& image, const Instance& object) {
    ++total;
    const float scale =
        static_cast<float>(long_side) / static_cast<float>(std::max(image.file.size.width, image.file.size.height));
    const float width = object.box.width() * scale;
    const float height = object.box.height() * scale;
    if (std::min(width, height) >= smallest_side || ++diagnostic.count > static_cast<int64_t>(most_examples)) return;
    diagnostic.examples.push_back(
        {.file = image.file.path,
         .excerpt = fmt::format("{}, {:.1f} x {:.1f} pixels", excerpt_of(dataset.classes[object.class_index].name),
                                width, height)});
  });
  if (diagnostic.count == 0) return;
  diagnostic.message = fmt::format("at size {}, a side is under {} pixels in {} of {}", long_side, smallest_side,
                                   format_count(diagnostic.count), count_of(total, "training object"));
  diagnostic.help =
      "objects this small are seldom found: if they matter, raise --size, or train on parts of the images with --tile";
  observer.diagnostic(diagnostic);
}

void warn_of_crowded_images(const Dataset& dataset, int64_t most_objects, const std::string& model,
                            const Observer& observer) {
  Diagnostic diagnostic{.code = "more-objects-than-queries", .severity = Severity::warning, .count = 0};
  for (const LabelledImage& image : dataset.find_split("train")->images) {
    const int64_t objects = std::ranges::count(image.objects, false, &Instance::crowd);
    if (objects > most_objects && ++diagnostic.count <= static_cast<int64_t>(most_examples))
      diagnostic.examples.push_back({.file = image.file.path, .excerpt = count_of(objects, "object")});
  }
  if (diagnostic.count == 0) return;
  diagnostic.message =
      fmt::format("{} learns from and finds at most {} objects in an image, and {} more", model, most_objects,
                  count_of(diagnostic.count, "training image has", "training images have"));
  diagnostic.help = "if such images are common, train on parts of them with --tile, or choose another --model";
  observer.diagnostic(diagnostic);
}

void warn_of_mirrored_classes(const Dataset& dataset, const Observer& observer) {
  std::set<std::string> names;
  for (const Class& own : dataset.classes) names.insert(fold(own.name));
  std::vector<std::string> pairs;
  for (const std::string& name : names) {
    if (const std::string twin = mirrored(name); names.contains(twin))
      pairs.push_back(fmt::format("{} and {}", name, twin));
  }
  if (pairs.empty()) return;
  observer.diagnostic({.code = "mirrored-classes",
                       .severity = Severity::warning,
                       .count = std::ssize(pairs),
                       .message = "flipping an image turns one class into the other: " +
                                  excerpt_of(fmt::format("{}", fmt::join(pairs, ", "))),
                       .help = "train without flip, as in --augment scale,color"});
}

Task task_of(const Dataset& dataset) {
  int64_t objects = 0;
  int64_t masks = 0;
  int64_t rectangles = 0;
  for_training_objects(dataset, [&](const LabelledImage&, const Instance& object) {
    ++objects;
    masks += has_mask(object.mask) ? 1 : 0;
    rectangles += is_rectangle(object.mask) ? 1 : 0;
  });
  return 2 * masks > objects && 20 * rectangles < 19 * masks ? Task::masks : Task::boxes;
}

void require_labels_for(Task task, const Dataset& dataset, const std::vector<std::string>& box_models) {
  if (!has_masks(task)) return;
  bool any = false;
  for_training_objects(dataset, [&](const LabelledImage&, const Instance& object) { any |= has_mask(object.mask); });
  if (any) return;
  fail(Failure::refused, "no-masks", "this model learns masks, but the labels are all boxes",
       fmt::format("label outlines, or choose a model that detects boxes{}{}", box_models.empty() ? "" : ": ",
                   fmt::join(box_models, ", ")),
       {.file = dataset.root});
}

}  // namespace lanner
