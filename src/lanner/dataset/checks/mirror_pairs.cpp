#include "lanner/dataset/checks/mirror_pairs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "lanner/base/units.h"
#include "lanner/dataset/checks/mirror_verdict.h"

namespace lanner {
namespace {

/// By class. Drafts say only what a model has learned.
std::vector<std::vector<const Instance*>> posed_in_training(const Dataset& dataset) {
  std::vector<std::vector<const Instance*>> objects(dataset.classes.size());
  const Split* train = dataset.find_split("train");
  for (const Split& split : dataset.splits) {
    if (train != nullptr && &split != train) continue;
    for (const LabelledImage& image : split.images) {
      for (const Instance& object : image.objects) {
        const auto& skeleton = dataset.classes[object.class_index].skeleton;
        if (!image.is_draft && !object.crowd && skeleton && object.pose &&
            object.pose->points.size() == skeleton->size())
          objects[object.class_index].push_back(&object);
      }
    }
  }
  return objects;
}

std::optional<Diagnostic> mirror_diagnostic(const Class& own, const MirrorVerdict& verdict, std::string_view format) {
  const auto has_pairs = [](const Pairing& pairing) { return !std::ranges::is_sorted(pairing); };
  const std::string line = fmt::format("flip_idx: [{}]", fmt::join(verdict.likeliest, ", "));
  const std::string_view file = format == "yolo" ? "data.yaml" : "the category";
  if (verdict.trusted.empty()) {
    std::string help =
        format == "yolo" || format == "coco" ? fmt::format("list each point's twin as flip_idx in {}, or ", file) : "";
    help += "name the paired points as left_eye and right_eye are";
    if (has_pairs(verdict.likeliest)) help += "; the labels suggest " + line;
    if (verdict.refutes_file) {
      return Diagnostic{.code = "wrong-mirror-pairs",
                        .severity = Severity::warning,
                        .message = fmt::format(
                            "the labels of {} contradict its flip_idx, so no image is mirrored in training", own.name),
                        .help = help};
    }
    return Diagnostic{.code = "mirror-pairs-unknown",
                      .severity = Severity::note,
                      .message = fmt::format("the labels do not settle which points of {} change places in a mirror, "
                                             "so no image is mirrored in training",
                                             own.name),
                      .help = help + "; if there are no pairs, label more objects, facing both ways"};
  }
  const std::string_view source = verdict.is_by_names ? "the points' names" : "the labels";
  if (verdict.refutes_file) {
    return Diagnostic{
        .code = "wrong-mirror-pairs",
        .severity = Severity::warning,
        .message = fmt::format(
            "the flip_idx of {} would teach wrong points in mirrored images, so training takes the pairs from {}",
            own.name, source),
        .help = fmt::format("correct it in {}: {}", file, line)};
  }
  if (!own.skeleton->mirror.empty() || verdict.is_by_names || !has_pairs(verdict.trusted)) return std::nullopt;
  return Diagnostic{
      .code = "mirror-pairs-found",
      .severity = Severity::note,
      .message = fmt::format("the labels show which points of {} change places in a mirror: {}", own.name, line),
      .help = "if those are not its left and right points, leave flip out of --augment"};
}

}  // namespace

void settle_mirror_pairs(Dataset& dataset, Diagnostics& diagnostics) {
  if (std::ranges::all_of(dataset.classes, [](const Class& own) { return own.skeleton == nullptr; })) return;
  const std::vector<std::vector<const Instance*>> objects = posed_in_training(dataset);
  Diagnostics found;
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    Class& own = dataset.classes[index];
    if (!own.skeleton || own.skeleton->size() == 0) continue;
    const MirrorVerdict verdict = judge_mirror(*own.skeleton, objects[index]);
    if (std::optional<Diagnostic> said = mirror_diagnostic(own, verdict, dataset.format)) {
      const auto earlier = std::ranges::find(found, said->code, &Diagnostic::code);
      if (earlier == found.end()) {
        found.push_back(*std::move(said));
      } else {
        ++earlier->count;
      }
    }
    if (verdict.trusted == own.skeleton->mirror) continue;
    auto settled = std::make_shared<Skeleton>(*own.skeleton);
    settled->mirror = verdict.trusted;
    own.skeleton = std::move(settled);
  }
  for (Diagnostic& diagnostic : found) {
    if (diagnostic.count > 1)
      diagnostic.message +=
          fmt::format(" (and likewise for {})", count_of(diagnostic.count - 1, "more class", "more classes"));
    diagnostics.push_back(std::move(diagnostic));
  }
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) {
        const auto& skeleton = dataset.classes[object.class_index].skeleton;
        if (skeleton && object.pose && object.pose->skeleton != skeleton)
          object.pose = std::make_shared<Pose>(Pose{skeleton, object.pose->points, object.pose->area});
      }
    }
  }
}

}  // namespace lanner
