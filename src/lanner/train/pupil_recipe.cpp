#include "lanner/train/pupil_recipe.h"

#include <fmt/format.h>

#include "lanner/train/crop_shapes.h"
#include "lanner/train/view_recipe.h"
#include "lanner/train/worst_case.h"

namespace lanner {

double pictures_seen(const Job& job, int long_side, bool on_cpu) {
  constexpr double training_share = 0.85;
  Recipe recipe = job.recipe;
  recipe.model.size = recipe.spec->size.with_sides({long_side, long_side});
  const std::vector<LabelledImage>& images = job.training().images;
  const double pixels =
      recipe.length.steps > 0
          ? static_cast<double>(recipe.length.steps * recipe.batch) * CropShapes(images, recipe).mean_pixels()
          : training_share * recipe.length.seconds * usual_product_rate(job, on_cpu) /
                recipe.spec->pupil.value().pixel_flops;
  return pixels * static_cast<double>(images.size()) / total_canvas_pixels(images, recipe.model.size);
}

int pupil_long_side(const Job& job, int largest, bool on_cpu, std::string& reason) {
  // Below so many, more pictures pay better than more pixels.
  constexpr double enough_pictures = 5000;
  constexpr int least_long_side = 320;
  const int wanted = long_side_for_objects(job);
  int side = std::min(wanted, largest);
  while (job.recipe.length.seconds > 0 && side > least_long_side && pictures_seen(job, side, on_cpu) < enough_pictures)
    side -= job.recipe.spec->size.multiple;
  reason = size_reason(side, wanted, largest);
  return side;
}

}  // namespace lanner
