#include "lanner/train/records.h"

#include <fmt/format.h>

#include "lanner/archive/safetensors.h"
#include "lanner/base/units.h"
#include "lanner/geometry/shape.h"

namespace lanner {

RecordsSize records_size(const Job& job) {
  const std::vector<Class>& classes = job.recipe.model.classes;
  const int64_t kinds = job.validation() == nullptr
                            ? 0
                            : std::ranges::count_if(all_shapes(), std::bind_front(task_has, job.recipe.spec->task));
  int64_t name_bytes = 0;  // as JSON within JSON
  for (const Class& one : classes) name_bytes += std::ssize(json_text(json_text(one.name)));
  int64_t shape_bytes = 0;  // skeletons, and the errors of points and angles
  for (const Class& one : classes) {
    if (job.recipe.spec->task == Task::keypoints || job.recipe.spec->task == Task::oriented) shape_bytes += 200;
    if (job.recipe.spec->task != Task::keypoints || !one.skeleton) continue;
    shape_bytes += 16 * std::ssize(one.skeleton->edges);
    for (const std::string& name : one.skeleton->names) shape_bytes += 320 + 3 * std::ssize(json_text(json_text(name)));
  }
  int64_t image_bytes = 0;
  int64_t val_objects = 0;
  int64_t most_objects = 0;
  for (const Split& split : job.dataset->splits) {
    for (const LabelledImage& image : split.images) {
      image_bytes += 32 + std::ssize(image.file.path.native());
      if (&split != job.validation()) continue;
      val_objects += std::ssize(image.objects);
      most_objects = std::max(most_objects, std::ssize(image.objects));
    }
  }
  const int64_t count = std::ssize(classes);
  const int64_t found = std::min(count, val_objects);  // only these have figures
  const int64_t figures = kinds * (420 * count + 200 * found + 2400 * std::min<int64_t>(found, most_stored_curves));
  const int64_t confusion = kinds > 0 ? 64 * std::min(count * count + 2 * count, count + 2 * val_objects) : 0;
  const int64_t marks = 8 * 200 * 3 * (most_objects + 100);  // of the worst images
  const int64_t by_class =
      (1 + kinds + std::min<int64_t>(kinds, 1)) * name_bytes + 52 * count + figures + confusion + shape_bytes;
  constexpr int64_t pictures_and_log = 3 * mebibyte;
  return {.header_bytes = 256 * kibibyte + by_class + marks,
          .disk_bytes = 2 * (pictures_and_log + 3 * by_class + image_bytes),
          .memory_bytes = 16 * by_class + 4 * image_bytes};
}

void require_storable(const Job& job) {
  const int64_t bytes = records_size(job).header_bytes;
  if (bytes <= SafetensorsReader::largest_header_bytes) return;
  fail(Failure::refused, "over-limit",
       fmt::format("the names and figures of {} could take {} in a weights file, whose limit is {}",
                   count_of(std::ssize(job.recipe.model.classes), "class", "classes"), format_bytes(bytes),
                   format_bytes(SafetensorsReader::largest_header_bytes)),
       "merge classes with --class-map, or give them shorter names", {.file = job.dataset->root});
}

}  // namespace lanner
