#include "lanner/dataset/corrections.h"

#include <fmt/format.h>

#include <functional>
#include <map>

#include "lanner/base/file_digest.h"
#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/training_data.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr int audit_version = 2;

Json bbox_json(const Box& box) {
  const auto rounded = [](double value) { return std::round(value * 64) / 64; };
  return {rounded(box.x1), rounded(box.y1), rounded(box.x2) - rounded(box.x1), rounded(box.y2) - rounded(box.y1)};
}

/// As it will read back from JSON, which holds only UTF-8.
std::string as_in_json(const std::string& text) { return Json::parse(json_text(text)); }

std::string whole_path(const std::string& file) { return (fs::current_path() / file).lexically_normal(); }

std::string content_name(uint64_t content_hash) { return fmt::format("{:016x}", content_hash); }

int64_t points_inside(const Pose& pose, const Box& box) {
  return std::ranges::count_if(pose.points, [&](const Keypoint& point) {
    return point.is_there() && point.x >= box.x1 && point.x <= box.x2 && point.y >= box.y1 && point.y <= box.y2;
  });
}

/// Finer shapes follow the box. Points stay, if the new box holds as many of them as the old one did.
void move_to(Instance& object, const Box& box, Size image) {
  const double across = box.width() / object.box.width();
  const double down = box.height() / object.box.height();
  const Affine map{across, down, box.x1 - across * object.box.x1, box.y1 - down * object.box.y1};
  if (auto* parts = std::get_if<Polygons>(&object.mask)) {
    for (Polygon& part : *parts) {
      for (size_t i = 0; i < part.size(); ++i)
        part[i] = static_cast<float>(i % 2 == 0 ? across * part[i] + map.shift_x : down * part[i] + map.shift_y);
    }
  }
  if (object.rle() != nullptr) object.mask = warp(object.mask, map, image);
  object.area *= static_cast<float>(across * down);
  if (object.pose) {
    const bool stays = points_inside(*object.pose, box) >= points_inside(*object.pose, object.box);
    Pose pose = stays ? *object.pose : *(map * *object.pose);
    pose.area = object.pose->area * static_cast<float>(across * down);
    object.pose = std::make_shared<const Pose>(std::move(pose));
  }
  if (object.oriented) object.oriented = map * *object.oriented;
  object.box = object.oriented ? clip(bounds_of(*object.oriented), image) : box;
}

/// Each call throws std::invalid_argument or a Json::exception with what is wrong.
class Corrector {
 public:
  explicit Corrector(Dataset& dataset) : dataset_(dataset), task_(task_of(dataset)) {
    for (Split& split : dataset.splits) {
      for (LabelledImage& image : split.images) {
        by_content_.emplace(content_name(image.content_hash), &image);
        by_path_.emplace(path_of(image), &image);
        by_name_.emplace(name_of(image), &image);
      }
    }
  }

  void apply(const Json& suspect) {
    const auto* kind = std::ranges::find(Suspect::kind_names, suspect.at("kind").get<std::string>());
    if (kind == Suspect::kind_names.end()) throw std::invalid_argument("its kind is unknown");
    for (LabelledImage* image : images_of(suspect))
      change(*image, static_cast<Suspect::Kind>(kind - Suspect::kind_names.begin()), suspect);
  }

  /// Until this, every label is where the audit saw it.
  void finish() {
    for (const auto& [image, changed] : changed_) {
      image->objects = changed;
      std::erase_if(image->objects, [](const Instance& object) { return object.class_index < 0; });
    }
  }

  int64_t added_without_masks = 0;
  Diagnostic unshaped{.code = "corrected-without-shape",
                      .severity = Severity::warning,
                      .count = 0,
                      .help = "give them their keypoints or their angle in your labelling tool"};
  int64_t added_by_name = 0;  ///< to pictures of which only the name is known to be right

 private:
  using Images = std::multimap<std::string, LabelledImage*>;

  static std::string path_of(const LabelledImage& image) {
    return whole_path(as_in_json(with_original_paths(image.file.path)));
  }
  std::string name_of(const LabelledImage& image) const { return as_in_json(path_in(dataset_, image.file)); }

  static std::vector<LabelledImage*> all_under(const Images& images, const std::string& key) {
    std::vector<LabelledImage*> found;
    for (auto [one, end] = images.equal_range(key); one != end; ++one) found.push_back(one->second);
    return found;
  }

  /// The data may have been moved or renamed since its audit. Of several copies of a picture, the audited one is meant.
  std::vector<LabelledImage*> images_of(const Json& suspect) {
    const auto file = suspect.at("file").get<std::string>();
    const std::string name = suspect.value("image", "");
    if (suspect.value("content", "").empty() && by_path_.contains(whole_path(file)))
      return all_under(by_path_, whole_path(file));
    const std::optional<uint64_t> hash = content_of_suspect(suspect);
    const std::string content = hash ? content_name(*hash) : "";
    std::vector<LabelledImage*> images = content.empty() ? all_under(by_name_, name) : all_under(by_content_, content);
    if (images.empty()) {
      throw std::invalid_argument(by_name_.contains(name) ? fmt::format("the data's {} is another picture", name)
                                                          : "the data has no image " + file);
    }
    if (content.empty() && suspect.at("kind") == "missing") ++added_by_name;
    const auto prefer = [&](const auto& is_meant) {
      if (std::ranges::any_of(images, is_meant)) std::erase_if(images, std::not_fn(is_meant));
    };
    prefer([&](const LabelledImage* image) { return path_of(*image) == whole_path(file); });
    prefer([&](const LabelledImage* image) { return name_of(*image) == name; });
    prefer([&](const LabelledImage* image) { return image->file.path.filename() == fs::path(file).filename(); });
    return images;
  }

  int class_in(const Json& name) const {
    const auto found = std::ranges::find(dataset_.classes, name.get<std::string>(),
                                         [](const Class& one) { return as_in_json(one.name); });
    if (found == dataset_.classes.end()) throw std::invalid_argument("the data has no class " + name.dump());
    return static_cast<int>(found - dataset_.classes.begin());
  }

  static Box box_in(const Json& bbox, Size image) {
    const auto [x, y, width, height] = bbox.get<std::array<float, 4>>();
    const Box box = clip(Box{x, y, x + width, y + height}, image);
    if (!(box.width() > 0 && box.height() > 0)) throw std::invalid_argument("its box is empty, or outside the image");
    return box;
  }

  void note_unshaped(const LabelledImage& image, const Instance& object) {
    if (++unshaped.count <= static_cast<int64_t>(most_examples))
      unshaped.examples.push_back({.file = image.file.path, .excerpt = dataset_.classes[object.class_index].name});
  }

  void change(LabelledImage& image, Suspect::Kind kind, const Json& suspect) {
    using enum Suspect::Kind;
    const Size size = image.file.size;
    std::vector<Instance>& objects = changed_.try_emplace(&image, image.objects).first->second;
    const auto suggested = [&](const std::string& key) -> const Json& {
      const bool is_given = suspect.contains("suggested_" + key) && !suspect["suggested_" + key].is_null();
      return suspect.at(is_given || kind != missing ? "suggested_" + key : key);
    };
    if (kind == missing) {
      const Instance added{class_in(suggested("class")), box_in(suggested("bbox"), size)};
      const auto is_same = [&](const Instance& one) {
        return one.class_index == added.class_index && iou(one.box, added.box) > 0.9F;
      };
      if (std::ranges::any_of(objects, is_same)) return;
      objects.push_back(added);
      objects.back().area = added.box.area();
      added_without_masks += std::ranges::any_of(objects, has_mask, &Instance::mask) ? 1 : 0;
      if (task_ == Task::oriented) objects.back().oriented = canonical(turned(added.box));
      if (task_ == Task::oriented || dataset_.classes[added.class_index].skeleton) note_unshaped(image, added);
      return;
    }
    const Box box = box_in(suspect.at("bbox"), size);
    const int own_class = class_in(suspect.at("class"));
    const auto gap = [&](const Instance& one) {
      return one.class_index == own_class && !one.crowd ? greatest_gap(one.box, box) : INFINITY;
    };
    const auto label = std::ranges::min_element(image.objects, {}, gap);
    if (label == image.objects.end() || gap(*label) > 1) throw std::invalid_argument("its image has no such label");
    Instance& object = objects[label - image.objects.begin()];
    if (kind == spurious) object.class_index = -1;
    if (kind == wrong_class && object.class_index >= 0) {
      object.class_index = class_in(suggested("class"));
      const std::shared_ptr<const Skeleton>& skeleton = dataset_.classes[object.class_index].skeleton;
      if (object.pose) object.pose = pose_in(skeleton, *object.pose);
      if (skeleton && !object.pose) note_unshaped(image, object);
    }
    if (kind == misplaced) move_to(object, box_in(suggested("bbox"), size), size);
  }

  Dataset& dataset_;
  Task task_;
  Images by_content_;
  Images by_path_;
  Images by_name_;
  std::map<LabelledImage*, std::vector<Instance>> changed_;
};

}  // namespace

Json audit_json(const Dataset& dataset, std::span<const Suspect> suspects) {
  Json rows = Json::array();
  for (const Suspect& one : suspects) {
    const bool suggests = one.kind != Suspect::Kind::spurious;
    rows.push_back({{"file", with_original_paths(one.image->file.path)},
                    {"image", path_in(dataset, one.image->file)},
                    {"content", content_name(one.image->content_hash)},
                    {"kind", Suspect::kind_names.at(static_cast<size_t>(one.kind))},
                    {"score", std::round(one.score * 1e6) / 1e6},
                    {"bbox", bbox_json(one.box)},
                    {"class", dataset.classes[one.class_index].name},
                    {"suggested_bbox", suggests ? bbox_json(one.suggested_box) : Json()},
                    {"suggested_class", suggests ? Json(dataset.classes[one.suggested_class].name) : Json()}});
  }
  return {{"format_version", audit_version}, {"suspects", std::move(rows)}};
}

Json suspects_in(const fs::path& file) {
  const Json document = Json::parse(read_text(file, 256 * mebibyte), nullptr, false);
  if (!document.is_object() || !document.contains("suspects") || !document["suspects"].is_array()) {
    fail(Failure::refused, "bad-decisions", fmt::format("{} is not JSON with a list of suspects", file.string()),
         "give the decisions.json that audit.html saves", {.file = file});
  }
  if (document.contains("format_version")) require_known_format(file, document["format_version"].dump(), audit_version);
  return document["suspects"];
}

std::optional<uint64_t> content_of_suspect(const Json& suspect) {
  std::string content = suspect.value("content", "");
  // Version 1 has no content, but the audited file may still be there to tell it.
  if (content.empty()) Findings().attempt([&] { content = file_digest(suspect.at("file").get<std::string>()); });
  return content.empty() ? std::nullopt : std::optional(content_hash_of(content));
}

int64_t apply_decisions(Dataset& dataset, const fs::path& file, const Observer& observer) {
  const Json suspects = suspects_in(file);
  Corrector corrector(dataset);
  Diagnostic misfits{.code = "bad-decisions",
                     .count = 0,
                     .help = "give the data as it was audited, with the same options; or audit it again"};
  int64_t accepted = 0;
  for (size_t index = 0; index < suspects.size(); ++index) {
    const Json& suspect = suspects[index];
    try {
      if (const Json decision = suspect.value("accepted", Json()); decision.is_null() || !decision.get<bool>())
        continue;
      corrector.apply(suspect);
      ++accepted;
    } catch (const std::exception& error) {
      if (misfits.count++ < 10)
        misfits.examples.push_back(
            {.file = file, .record = fmt::format("suspects[{}]", index), .excerpt = excerpt_of(error.what())});
    }
  }
  if (misfits.count > 0) {
    misfits.message =
        fmt::format("{} in {} cannot be applied to this data", count_of(misfits.count, "decision"), file.string());
    throw Error(Failure::refused, {misfits});
  }
  corrector.finish();
  if (accepted == 0) {
    observer.diagnostic(
        {.code = "nothing-accepted",
         .severity = Severity::warning,
         .message = fmt::format("no suspect in {} is accepted, so the labels are as they were", file.string()),
         .help = "accept some in audit.html, and give the decisions.json that it saves"});
  }
  if (corrector.added_by_name > 0) {
    observer.diagnostic(
        {.code = "applied-by-name",
         .severity = Severity::warning,
         .count = corrector.added_by_name,
         .message =
             fmt::format("{} does not say what its pictures held, and they have moved, so {} added by file name alone",
                         file.string(), count_of(corrector.added_by_name, "object was", "objects were")),
         .help = "if this is not the data that was audited, audit it again"});
  }
  if (corrector.added_without_masks > 0) {
    observer.diagnostic({.code = "added-without-mask",
                         .severity = Severity::warning,
                         .count = corrector.added_without_masks,
                         .message = fmt::format("{} only a box", count_of(corrector.added_without_masks,
                                                                          "added object has", "added objects have")),
                         .help = "add --outline, which gives them masks, or they teach a mask model only their boxes"});
  }
  if (Diagnostic& unshaped = corrector.unshaped; unshaped.count > 0) {
    unshaped.message =
        count_of(unshaped.count, "corrected object has", "corrected objects have") + " only an upright box";
    observer.diagnostic(unshaped);
  }
  return accepted;
}

}  // namespace lanner
