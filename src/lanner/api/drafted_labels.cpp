#include "lanner/api/drafted_labels.h"

#include <fmt/format.h>
#include <unistd.h>

#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/polygon.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"

namespace lanner {

DraftedLabels::DraftedLabels(std::string format, fs::path folder, const ModelDescription& model)
    : format_(std::move(format)),
      folder_(std::move(folder)),
      frames_(folder_.parent_path() / fmt::format(".frames-{}", ::getpid())),
      dataset_{.root = folder_, .classes = model.classes, .splits = {{"train"}}, .pixel_range = model.pixel_range} {
  require_writable(format_, folder_);
}

DraftedLabels::~DraftedLabels() {
  std::error_code ignored;
  fs::remove_all(frames_, ignored);
}

void DraftedLabels::add_instances(const ImageFile& image, const std::vector<Instance>& found) {
  LabelledImage labelled{image};
  if (image.held) {
    const fs::path file = frames_ / image.path.filename();
    write_picture(file, *image.held);
    labelled.file = inspect_image(file);
  }
  for (const Instance& one : found) {
    Instance object{one.class_index, one.box, one.box.area()};
    if (one.rle() != nullptr) {
      const Polygons parts = rough_outlines(*one.rle());
      if (parts.empty()) continue;
      object = {
          .class_index = one.class_index, .box = polygons_bounds(parts), .area = polygons_area(parts), .mask = parts};
    }
    if (object.box.width() >= 1 && object.box.height() >= 1) labelled.objects.push_back(std::move(object));
  }
  dataset_.splits[0].images.push_back(std::move(labelled));
}

void DraftedLabels::write(const Observer& observer) const {
  if (!dataset_.splits[0].images.empty()) write_dataset(dataset_, format_, folder_, observer);
}

}  // namespace lanner
