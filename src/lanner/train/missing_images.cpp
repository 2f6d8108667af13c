#include "lanner/train/missing_images.h"

#include <fmt/format.h>

#include <algorithm>

namespace lanner {
namespace {

bool is_readable(const ImageFile& image) {
  try {
    inspect_image(image.path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

MissingImages::MissingImages(const Dataset& dataset) {
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) images_.push_back(&image.file);
  }
}

bool MissingImages::leave_out(const ImageFile& image, const Error& error) {
  constexpr size_t probes = 8;
  std::set<const ImageFile*> failing{&image};
  for (size_t i = 0; i < probes; ++i) {
    const ImageFile* other = images_[i * images_.size() / probes];
    if (!left_out_.contains(other) && !is_readable(*other)) failing.insert(other);
  }
  const bool is_new = !left_out_.contains(&image);
  const bool too_many = is_new && left_out_.size() >= std::max<size_t>(1, images_.size() / 20);
  if (failing.size() > 2 || too_many) {
    fail(Failure::stopped, "data-unavailable", fmt::format("several images can no longer be read: {}", error.what()),
         "bring the dataset back, then run the same command again", {.file = image.path});
  }
  left_out_.insert(&image);
  return is_new;
}

}  // namespace lanner
