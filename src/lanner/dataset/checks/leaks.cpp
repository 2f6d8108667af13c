#include <fmt/format.h>

#include <unordered_set>

#include "lanner/dataset/checks/checks.h"

namespace lanner {
namespace {

std::vector<Leak> exact_copies(const Dataset& dataset) {
  std::vector<Leak> leaks;
  for (size_t split = 1; split < dataset.splits.size(); ++split) {
    std::unordered_map<uint64_t, const LabelledImage*> judged;
    for (const LabelledImage& image : dataset.splits[split].images) judged.try_emplace(image.content_hash, &image);
    for (const LabelledImage& image : dataset.splits[0].images) {
      if (const auto copy = judged.find(image.content_hash); image.content_hash != 0 && copy != judged.end())
        leaks.push_back({&image, copy->second, split});
    }
  }
  return leaks;
}

/// By the content hash of the training image.
using LeaksByImage = std::unordered_map<uint64_t, Leak>;

bool leaves_enough(const Split& train, const LeaksByImage& leaks) {
  size_t images = 0;
  bool has_objects = false;
  for (const LabelledImage& image : train.images) {
    if (leaks.contains(image.content_hash)) continue;
    ++images;
    has_objects |= !std::ranges::all_of(image.objects, &Instance::crowd);
  }
  return has_objects && 4 * images >= train.images.size();
}

void join_val_to_train(Dataset& dataset) {
  std::vector<LabelledImage>& train = dataset.splits[0].images;
  std::unordered_set<uint64_t> known;
  for (const LabelledImage& image : train) known.insert(image.content_hash);
  for (LabelledImage& image : dataset.splits[1].images) {
    if (!known.contains(image.content_hash)) train.push_back(std::move(image));
  }
  dataset.splits.erase(dataset.splits.begin() + 1);
}

}  // namespace

void leave_out_leaks(Dataset& dataset, std::vector<Leak> near_copies, Findings& findings) {
  if (dataset.find_split("train") == nullptr) return;
  Split& train = dataset.splits[0];
  std::vector<Leak> leaks = exact_copies(dataset);
  std::ranges::move(near_copies, std::back_inserter(leaks));
  LeaksByImage left_out;
  bool val_repeats_train = false;
  for (size_t split = 1; split < dataset.splits.size(); ++split) {
    LeaksByImage with_these = left_out;
    for (const Leak& leak : leaks) {
      if (leak.split == split) with_these.try_emplace(leak.trained->content_hash, leak);
    }
    if (with_these.size() == left_out.size()) continue;
    if (leaves_enough(train, with_these)) {
      left_out = std::move(with_these);
    } else if (dataset.splits[split].name == "val") {
      val_repeats_train = true;
      findings.add({.code = "val-repeats-train",
                    .severity = Severity::warning,
                    .count = std::ssize(with_these),
                    .message = fmt::format("val has {} of the {}, or near copies, so it joins train, and training sets "
                                           "its own validation images aside",
                                           format_count(std::ssize(with_these)),
                                           count_of(std::ssize(train.images), "training image")),
                    .help = "to choose them yourself, give val pictures that train does not have"});
    }
  }
  for (const LabelledImage& image : train.images) {
    const auto found = left_out.find(image.content_hash);
    if (found == left_out.end()) continue;
    const Leak& leak = found->second;
    findings.add(problems::leak_left_out,
                 {.file = image.file.path,
                  .excerpt = fmt::format("is like {} of {}", path_in(dataset, leak.judged->file),
                                         dataset.splits[leak.split].name)});
  }
  if (val_repeats_train) join_val_to_train(dataset);
  std::erase_if(train.images, [&](const LabelledImage& image) { return left_out.contains(image.content_hash); });
}

}  // namespace lanner
