#include "lanner/train/sample_source.h"

#include "lanner/train/crop_source.h"
#include "lanner/train/view_source.h"
#include "lanner/train/worst_case.h"

namespace lanner {

ImageSource::ImageSource(std::span<const LabelledImage> images, const Recipe& recipe, int64_t picture_bytes)
    : SampleSource(images, recipe),
      pictures_(picture_bytes > 0 ? std::make_unique<PictureCache>(picture_bytes) : nullptr) {}

Size ImageSource::largest_canvas() const { return lanner::largest_canvas(images_, recipe_->model.size); }

double ImageSource::mean_pixels() const {
  return total_canvas_pixels(images_, recipe_->model.size) / static_cast<double>(images_.size());
}

void ImageSource::open(const Job& /*job*/, Detector& /*model*/, const Plan& plan) {
  if (plan.picture_bytes > 0) pictures_ = std::make_unique<PictureCache>(plan.picture_bytes);
}

Composition ImageSource::compose(const Draw& draw, const Augmentations& augmentations) const {
  return lanner::compose(*draw.image, images_, recipe_->model.size, augmentations, recipe_->seed, draw.position);
}

Sample ImageSource::read(const Composition& composition) const {
  const Composition::Piece& own = composition.pieces[0];
  return read_sample(own.image->file, own.placement, [&](const ImageFile*& reading) {
    return paint(composition, recipe_->model.pixel_range, reading, pictures_.get());
  });
}

std::unique_ptr<Loader> ImageSource::validation_loader(std::span<const ImageFile* const> files,
                                                       const Plan& plan) const {
  return plain_loader(files, recipe_->model, plan);
}

std::unique_ptr<SampleSource> sample_source(const Job& job) {
  if (job.recipe.spec->pupil) return std::make_unique<CropSource>(job);
  if (job.recipe.views > 0) return std::make_unique<ViewSource>(job.training().images, job.recipe);
  return std::make_unique<ImageSource>(job.training().images, job.recipe);
}

}  // namespace lanner
