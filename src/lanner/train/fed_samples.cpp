#include "lanner/train/fed_samples.h"

#include "lanner/geometry/rle.h"
#include "lanner/imaging/draw.h"
#include "lanner/train/loader.h"

namespace lanner {

std::vector<FedSample> fed_samples(const Job& job, int count, int long_side) {
  const ModelDescription& model = job.recipe.model;
  std::vector<FedSample> samples;
  for (const Composition& composition : first_compositions(job.training().images, job.recipe, count)) {
    const ImageFile* reading = nullptr;
    cv::Mat picture;
    try {
      picture = with_long_side(paint(composition, model.pixel_range, reading), long_side);
    } catch (const Error&) {
      continue;  // the run reports it when it comes to it
    }
    const Scene scene = scene_of(composition);
    std::vector<Annotation> annotations;
    for (size_t i = 0; i < scene.objects.size(); ++i) {
      const Rle* mask = has_masks(job.recipe.spec->task) ? scene.mask_of(i) : nullptr;
      annotations.push_back({scene.objects[i].box, scene.objects[i].class_index,
                             model.classes[scene.objects[i].class_index].name,
                             mask != nullptr ? Mask(rle_placed(*mask, 0, 0, scene.canvas)) : Mask()});
    }
    for (const Box& crowd : scene.crowds) annotations.push_back({crowd, -1, "(ignored)"});
    draw_annotations(picture, scene.canvas, annotations);
    samples.push_back({composition.pieces[0].image->file.path, picture});
  }
  return samples;
}

}  // namespace lanner
