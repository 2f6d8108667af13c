#include "lanner/runs/dataset_record.h"

#include <fmt/ranges.h>

#include <set>

#include "lanner/base/diagnostic.h"
#include "lanner/base/files.h"
#include "lanner/base/json.h"
#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/tasks.h"
#include "lanner/geometry/shape.h"
#include "lanner/models/description.h"

namespace lanner {
namespace {

constexpr int record_version = 1;

/// As it will read back from JSON, which holds only UTF-8.
std::string name_of(const LabelledImage& image, const Dataset& dataset) {
  const fs::path file = fs::absolute(image.file.path);
  std::string name = file.lexically_proximate(fs::absolute(dataset.root));
  for (size_t i = 0; i < dataset.more_roots.size() && name.starts_with("../"); ++i) {
    if (is_inside(file, dataset.more_roots[i]))
      name = fmt::format("{}:{}", i + 2, file.lexically_relative(dataset.more_roots[i]).string());
  }
  return Json::parse(json_text(name));
}

std::string digest_of(const LabelledImage& image, Task task) {
  std::string text = fmt::format("{} {}", image.content_hash, image.file.orientation);
  for (const Instance& label : image.objects) {
    // A run's shape may have been made of another.
    std::optional<Instance> made;
    if (task == Task::oriented || (task == Task::masks && label.oriented))
      keep_task(made.emplace(label), task, image.file.size);
    const Instance& object = made ? *made : label;
    text += fmt::format(" {} {}", object.class_index, object.crowd);
    for (const Shape& shape : all_shapes())
      text += task_has(task, shape) && shape.is_in(object) ? shape.text(object) : "";
  }
  return sha256(text).substr(0, 16);
}

}  // namespace

DatasetRecord DatasetRecord::of(const Dataset& dataset, Task task) {
  DatasetRecord record{
      .classes = class_names(dataset.classes), .root = fs::absolute(dataset.root), .edition = dataset.edition};
  for (const char* split : {"train", "val"}) {
    for (const LabelledImage& image : dataset.find_split(split)->images) {
      record.splits[split][name_of(image, dataset)] = digest_of(image, task);
      record.contents[split].push_back(image.content_hash);
    }
    std::ranges::sort(record.contents[split]);
  }
  return record;
}

// The sorted kind of JSON object here, since the ordered one takes quadratic time over many images.
DatasetRecord DatasetRecord::read(const fs::path& file) {
  try {
    const auto json = nlohmann::json::parse(read_file(file));
    require_known_format(file, json.at("format_version").dump(), record_version);
    DatasetRecord record{.root = json.value("root", "")};
    require_known_format(file, json.value("edition", nlohmann::json(Edition::first)).dump(),
                         static_cast<int>(Edition::latest));
    record.edition = json.value("edition", Edition::first);
    record.sources = json.value("sources", record.sources);
    record.contents = json.value("contents", record.contents);
    json.at("classes").get_to(record.classes);
    for (const char* split : {"train", "val"}) json.at("splits").at(split).get_to(record.splits[split]);
    return record;
  } catch (const nlohmann::json::exception& error) {
    fail(Failure::refused, "damaged-run", fmt::format("{} is damaged: {}", file.string(), error.what()),
         "delete it to go on without checking that the data is unchanged", {.file = file});
  }
}

void DatasetRecord::write(const fs::path& file) const {
  const nlohmann::json json{{"format_version", record_version},
                            {"edition", edition},
                            {"classes", classes},
                            {"root", root.string()},
                            {"splits", splits},
                            {"sources", sources},
                            {"contents", contents}};
  write_output(file, json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

LoadOptions DatasetRecord::in_its_edition(LoadOptions load, const Observer& observer) const {
  load.edition = edition;
  if (edition != Edition::latest) {
    observer.diagnostic({.code = "run-keeps-rules",
                         .severity = Severity::note,
                         .message = "the run's data is read by the rules of the version of Lanner that began it",
                         .help = "for the data as `lanner check` reports it, start a new run with another --out"});
  }
  return load;
}

void DatasetRecord::require_same(const DatasetRecord& now, const fs::path& run_folder) const {
  Diagnostic changed{.code = "dataset-changed", .count = 0, .help = help_for_changed_data(run_folder)};
  const auto add = [&](const std::string& file, const std::string& what) {
    if (changed.count++ < 10)
      changed.examples.push_back(
          {.file = file.starts_with("../") ? (now.root / file).lexically_normal().string() : file, .excerpt = what});
  };
  if (classes != now.classes)
    add("classes", fmt::format("were {}, and are {}", fmt::join(classes, ", "), fmt::join(now.classes, ", ")));
  for (const auto& [split, before] : splits) {
    const auto& after = now.splits.at(split);
    for (const auto& [name, digest] : before) {
      const auto found = after.find(name);
      if (found == after.end()) add(name, "is no longer in " + split);
      if (found != after.end() && found->second != digest) add(name, "has other pixels or labels");
    }
    for (const auto& [name, digest] : after) {
      if (!before.contains(name)) add(name, "is new in " + split);
    }
  }
  if (changed.count == 0) return;
  changed.message = fmt::format(
      "the dataset differs in {} from the one that {} was trained on: its files have changed, or this version of "
      "Lanner reads them differently",
      count_of(changed.count, "place"), run_folder.string());
  throw Error(Failure::refused, {changed});
}

std::string help_for_changed_data(const fs::path& run_folder) {
  return fmt::format(
      "put the data back as it was; or start a new run with another --out, and keep what was learned with --weights {}",
      shell_word(run_folder.native()));
}

bool DatasetRecord::is_of(const Dataset& dataset) const {
  std::map<std::string, const LabelledImage*> images;
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) images[name_of(image, dataset)] = &image;
  }
  return std::ranges::all_of(splits, [&](const auto& split) {
    return std::ranges::all_of(split.second, [&](const auto& entry) {
      const auto found = images.find(entry.first);
      return found != images.end() && std::ranges::any_of(all_shapes(), [&](const Shape& shape) {
               return digest_of(*found->second, shape.task) == entry.second;
             });
    });
  });
}

bool DatasetRecord::restore_split(Dataset& dataset, const Observer& observer) const {
  if (dataset.find_split("val") == nullptr) return false;
  std::vector<Split> restored{{"train"}, {"val"}, {"test"}};
  int64_t moved = 0;
  std::map<std::pair<std::string, std::string>, const Split*> taken_from;
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) {
      const std::string name = name_of(image, dataset);
      const auto had_it = [&](const std::string& own) { return splits.contains(own) && splits.at(own).contains(name); };
      const std::string to = had_it(split.name) ? split.name
                             : had_it("train")  ? "train"
                             : had_it("val")    ? "val"
                                                : split.name;
      // Two splits may list one file.
      if (taken_from.try_emplace({to, name}, &split).first->second != &split) continue;
      moved += to != split.name ? 1 : 0;
      std::ranges::find(restored, to, &Split::name)->images.push_back(image);
    }
  }
  if (moved == 0 || restored[0].images.empty() || restored[1].images.empty()) return false;
  for (Split& split : restored) std::ranges::stable_sort(split.images, {}, &LabelledImage::position);
  if (restored[2].images.empty()) restored.pop_back();
  dataset.splits = std::move(restored);
  observer.diagnostic({.code = "run-keeps-split",
                       .severity = Severity::note,
                       .count = moved,
                       .message = fmt::format("the run keeps its own split, though the data now puts {} in another",
                                              count_of(moved, "image")),
                       .help = "to follow the data's split, start a new run with another --out"});
  return true;
}

std::function<bool(const LabelledImage&)> DatasetRecord::members_of(const std::string& split,
                                                                    const Dataset& dataset) const {
  if (const auto hashes = contents.find(split); hashes != contents.end())
    return
        [hashes](const LabelledImage& image) { return std::ranges::binary_search(hashes->second, image.content_hash); };
  // The first release's record knows an image's bytes only together with its labels.
  const auto& names = splits.at(split);
  std::set<std::string_view> digests;
  for (const auto& [name, digest] : names) digests.insert(digest);
  std::error_code absent;
  return [&, digests, is_in_place = fs::equivalent(root, dataset.root, absent)](const LabelledImage& image) {
    return (is_in_place && names.contains(name_of(image, dataset))) ||
           std::ranges::any_of(all_shapes(),
                               [&](const Shape& shape) { return digests.contains(digest_of(image, shape.task)); });
  };
}

std::map<const LabelledImage*, std::string> DatasetRecord::roles_in(const Dataset& dataset) const {
  std::map<const LabelledImage*, std::string> roles;
  for (const char* role : {"val", "train"}) {
    const auto had = members_of(role, dataset);
    for (const Split& split : dataset.splits) {
      for (const LabelledImage& image : split.images) {
        if (had(image)) roles[&image] = role;
      }
    }
  }
  return roles;
}

bool DatasetRecord::has_set_aside(const LabelledImage& image, const Dataset& dataset) const {
  const std::string name = name_of(image, dataset);
  return splits.at("val").contains(name) && !splits.at("train").contains(name);
}

Split DatasetRecord::validation_in(const Dataset& dataset) const {
  Split validation{"val"};
  const auto had = members_of("val", dataset);
  std::ranges::copy_if(dataset.splits.at(0).images, std::back_inserter(validation.images),
                       [&](const LabelledImage& image) { return had(image) && !image.is_draft; });
  return validation;
}

}  // namespace lanner
