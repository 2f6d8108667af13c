#include "lanner/predictions/drafted_labels.h"

#include <fmt/format.h>
#include <unistd.h>

#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/polygon.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

/// As a label has them: visible where they are there and in the image, and else absent. Null if none is left.
std::shared_ptr<const Pose> drafted_pose(const Instance& found, Size image) {
  if (!found.pose) return nullptr;
  auto pose = std::make_shared<Pose>(*found.pose);
  for (Keypoint& point : pose->points) {
    const Box place{point.x, point.y, point.x, point.y};
    const Box inside = clip(place, image);
    point = point.is_there() && greatest_gap(inside, place) <= 1 ? Keypoint{inside.x1, inside.y1, 2} : Keypoint();
  }
  return std::ranges::any_of(pose->points, &Keypoint::is_there) ? pose : nullptr;
}

}  // namespace

std::vector<Instance> drafted_objects(const std::vector<Instance>& found, Size image) {
  std::vector<Instance> objects;
  for (const Instance& one : found) {
    Instance object{one.class_index, one.box, one.box.area()};
    if (one.rle() != nullptr) {
      const Polygons parts = rough_outlines(*one.rle());
      if (parts.empty()) continue;
      object = {
          .class_index = one.class_index, .box = polygons_bounds(parts), .area = polygons_area(parts), .mask = parts};
    }
    object.score = one.score;
    object.pose = drafted_pose(one, image);
    object.oriented = one.oriented;
    if (one.oriented) object.area = one.oriented->area();
    if (object.box.width() >= 1 && object.box.height() >= 1) objects.push_back(std::move(object));
  }
  return objects;
}

DraftedLabels::DraftedLabels(std::string format, fs::path folder, const ModelDescription& model, size_t most_images)
    : format_(std::move(format)),
      folder_(std::move(folder)),
      frames_(folder_.parent_path() / fmt::format(".lanner-frames-{}", ::getpid())),
      dataset_{.root = folder_, .classes = model.classes, .splits = {{"train"}}, .pixel_range = model.pixel_range},
      most_images_(most_images > 0 ? most_images : SIZE_MAX) {
  require_writable(format_, folder_);
}

DraftedLabels::~DraftedLabels() {
  std::error_code ignored;
  fs::remove_all(frames_, ignored);
}

bool DraftedLabels::make_room(double doubt) {
  if (by_doubt_.size() < most_images_) return true;
  const auto least = std::prev(by_doubt_.end());
  if (doubt <= least->first) return false;
  const auto image = least->second;
  if (std::error_code ignored; image->file.path.parent_path() == frames_) fs::remove(image->file.path, ignored);
  images_.erase(image);
  by_doubt_.erase(least);
  return true;
}

void DraftedLabels::add(const ImageFile& image, const std::vector<Instance>& found, double doubt) {
  if (!make_room(doubt)) return;
  LabelledImage labelled{.file = image, .is_draft = true};
  if (image.held) {
    const fs::path file = frames_ / image.path.filename();
    write_picture(file, *image.held);
    labelled.file = inspect_image(file);
  }
  labelled.objects = drafted_objects(found, image.size);
  by_doubt_.emplace(doubt, images_.insert(images_.end(), std::move(labelled)));
}

void DraftedLabels::write(const Observer& observer) const {
  Dataset dataset = dataset_;
  dataset.splits[0].images.assign(images_.begin(), images_.end());
  if (!images_.empty()) write_dataset(dataset, format_, folder_, observer);
}

}  // namespace lanner
