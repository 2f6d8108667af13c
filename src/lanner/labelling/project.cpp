#include "lanner/labelling/project.h"

#include <fmt/format.h>

#include "lanner/base/cache.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/labelling/page_objects.h"

namespace lanner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CurvePoint, pictures, ap)

namespace {

constexpr int project_version = 1;
constexpr const char* settings_name = "project.json";

void read_stored(const fs::path& file, const std::function<void(const Json&)>& take) {
  const std::string text = read_file(file);
  const auto refuse = [&](const std::exception& error) {
    fail(Failure::refused, "bad-label-folder", fmt::format("{} is damaged", file.string()),
         "put back a copy of it; or give the folder as a PATH, with a new --out, which keeps every confirmed label",
         {.file = file, .excerpt = excerpt_of(error.what())});
  };
  try {
    const Json json = Json::parse(text);
    require_known_format(file, json.at("format_version").dump(), project_version);
    take(json);
  } catch (const Json::exception& error) {
    refuse(error);
  } catch (const std::invalid_argument& error) {
    refuse(error);
  }
}

void write_stored(const fs::path& file, const Json& content) {
  Json json{{"format_version", project_version}};
  json.update(content);
  write_file(file, json_text(json, -1) + "\n");
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

}  // namespace

Project::Project(const fs::path& folder, const Observer& observer) : folder_(folder) {
  if (std::error_code absent; !fs::exists(hidden_folder(), absent)) {
    try {
      require_writable("labelme", folder);
    } catch (const Error& error) {
      if (error.diagnostics()[0].code != "output-not-empty") throw;
      fail(Failure::refused, "output-not-empty",
           fmt::format("{} is not empty, and `lanner label` did not make it", folder.string()),
           "give a new folder as --out. To go on from the labels in this one, give it as a PATH", {.file = folder});
    }
  }
  try {
    lock_.emplace(hidden_folder());
  } catch (const Error& error) {
    if (error.diagnostics()[0].code != "run-in-use") throw;
    fail(Failure::refused, "folder-in-use", fmt::format("another `lanner label` has {} open", folder.string()),
         "open its address in one more tab, or stop it first", {.file = folder});
  }
  remove_partial_files(folder_);
  fs::exists(hidden_folder() / settings_name) ? read_settings() : write_settings(classes_);
  read_records();
  reconcile(observer);
}

void Project::read_settings() {
  read_stored(hidden_folder() / settings_name, [&](const Json& json) {
    for (const Json& one : json.at("classes")) classes_.push_back(class_from(one, std::ssize(classes_)));
    if (const Json& range = json.at("pixel_range"); !range.is_null()) pixel_range_ = {range.at(0), range.at(1), true};
    curve_ = json.at("curve").get<std::vector<CurvePoint>>();
  });
}

void Project::write_settings(const std::vector<Class>& classes) const {
  Json list = Json::array();
  for (const Class& one : classes) list.push_back(class_json(one));
  write_stored(hidden_folder() / settings_name,
               {{"classes", list},
                {"pixel_range", pixel_range_.is_known() ? Json{pixel_range_.low, pixel_range_.high} : Json()},
                {"curve", curve_}});
}

void Project::read_records() {
  for (const fs::path& file : files_in(hidden_folder() / "records")) {
    if (file.extension() != ".json" || file.filename().native().starts_with('.')) continue;
    read_stored(file, [&](const Json& json) {
      Picture picture = picture_from(json, classes_);
      last_save_ = std::max(last_save_, picture.saved_at);
      stems_.insert(fold(fs::path(picture.copy_name).stem().native()));
      pictures_.emplace(picture.id, std::move(picture));
    });
  }
  for (const char* split : {"train", "val", "test"}) {
    for (const fs::path& file : files_in(folder_ / split)) stems_.insert(fold(file.stem().native()));
  }
}

fs::path Project::record_file(const Picture& picture) const {
  return hidden_folder() / "records" / fmt::format("{}.json", picture.id);
}

void Project::write_record(const Picture& picture) const { write_stored(record_file(picture), record_json(picture)); }

std::optional<int> Project::class_called(std::string_view name) const {
  const auto found = std::ranges::find(classes_, fold(name), [](const Class& one) { return fold(one.name); });
  return found != classes_.end() ? std::optional(static_cast<int>(found - classes_.begin())) : std::nullopt;
}

void Project::set_class(size_t index, Class own) {
  if (const auto other = class_called(own.name); other && std::cmp_not_equal(*other, index)) {
    fail(Failure::usage, "bad-class-name", fmt::format("there is a class called \"{}\" already", classes_[*other].name),
         "choose another name");
  }
  own.id = static_cast<int64_t>(index);
  std::vector<Class> classes = classes_;
  classes.resize(std::max(classes.size(), index + 1));
  classes[index] = std::move(own);
  write_settings(classes);
  classes_ = std::move(classes);
  std::vector<const Picture*> changed;
  for (auto& [id, picture] : pictures_) {
    if (std::ranges::count(picture.objects, static_cast<int>(index), &Instance::class_index) == 0) continue;
    picture.objects = objects_from(objects_json(picture.objects), classes_, picture.size);
    changed.push_back(&picture);
  }
  if (!changed.empty()) ++changes_;
  for (const Picture* picture : changed) publish(*picture);
}

std::vector<int> Project::join_classes(const std::vector<Class>& others) {
  std::vector<int> indices;
  for (const Class& other : others) {
    const int index = indices.emplace_back(class_called(other.name).value_or(static_cast<int>(classes_.size())));
    if (index == std::ssize(classes_)) set_class(index, {checked_name(other.name), 0, other.skeleton});
    if (!other.skeleton) continue;
    Class own = classes_[index];
    Skeleton whole = own.skeleton ? *own.skeleton : *other.skeleton;
    add_skeleton(whole, *other.skeleton);
    if (own.skeleton && whole.names == own.skeleton->names) continue;
    own.skeleton = std::make_shared<const Skeleton>(std::move(whole));
    set_class(index, std::move(own));
  }
  return indices;
}

std::vector<Instance> Project::adopted(std::vector<Instance> objects, std::span<const int> indices, Size image) const {
  std::erase_if(objects, std::mem_fn(&Instance::crowd));
  for (Instance& object : objects) {
    object.class_index = indices[object.class_index];
    if (object.rle() != nullptr) object.mask = outlines_from_rle(*object.rle());
    if (object.pose) object.pose = pose_in(classes_[object.class_index].skeleton, *object.pose);
  }
  return objects_from(objects_json(objects), classes_, image);
}

void Project::set_pixel_range(PixelRange range) {
  pixel_range_ = range;
  write_settings(classes_);
}

void Project::add_to_curve(CurvePoint point) {
  std::erase_if(curve_, [&](const CurvePoint& other) { return other.pictures >= point.pictures; });
  curve_.push_back(point);
  write_settings(classes_);
}

void Project::offer(Picture picture) {
  const PictureId id = picture.id;
  pictures_.emplace(id, std::move(picture));
}

fs::path Project::file_of(const Picture& picture) const {
  if (!picture.is_touched()) return picture.source;
  // Once it has been confirmed it stays in its split, where a run may be reading it.
  const fs::path waiting = hidden_folder() / "drafts" / picture.copy_name;
  std::error_code absent;
  return !picture.is_confirmed() && fs::exists(waiting, absent) ? waiting : folder_ / picture.split / picture.copy_name;
}

void Project::copy_in(Picture& picture, const Examined& first) {
  const ImageCopy copy = upright_copy(first.image.file, pixel_range_);
  const std::string plain = plain_stem(first.image.file.path);
  std::string stem;
  for (int number = 1; stem.empty() || stems_.contains(fold(stem)); ++number)
    stem = numbered_stem(plain, number, ".suffix");
  picture.status = Picture::Status::draft;
  picture.copy_name = stem + copy.suffix;
  picture.size = first.image.file.size;
  picture.source_hash = first.image.content_hash;
  picture.copy_hash = content_hash_of(sha256(copy.bytes));
  picture.thumbnail = first.thumbnail;
  write_file(hidden_folder() / "drafts" / picture.copy_name, copy.bytes);
  write_record(picture);
  stems_.insert(fold(stem));
}

void Project::save(PictureId id, std::vector<Instance> objects, bool confirms, const Examined* first) {
  Picture& picture = pictures_.at(id);
  Picture next = picture;
  next.objects = std::move(objects);
  if (!next.is_touched()) {
    copy_in(next, *first);
    picture = next;
  }
  next.status = confirms ? Picture::Status::confirmed : Picture::Status::draft;
  ++next.revision;
  next.saved_at = last_save_ + 1;
  if (confirms) {
    for (Instance& object : next.objects) object.score = 1;
    if (!std::exchange(next.remarks, {}).empty()) next.reviewed_audit = audit_;
  }
  try {
    publish(next);
    write_record(next);
  } catch (const Error&) {
    Findings().attempt([&] { publish(picture); });
    throw;
  }
  if (confirms || picture.is_confirmed()) ++changes_;
  ++last_save_;
  picture = std::move(next);
}

void Project::set_remarks(PictureId id, std::vector<Remark> remarks, const std::string& audit) {
  audit_ = audit;
  if (Picture& picture = pictures_.at(id); picture.reviewed_audit != audit) picture.remarks = std::move(remarks);
}

}  // namespace lanner
