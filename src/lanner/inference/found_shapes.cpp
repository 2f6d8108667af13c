#include "lanner/inference/found_shapes.h"

#include <numeric>

namespace lanner {

std::shared_ptr<const Pose> pose_in(const Tensor& points, const Class& kind, const Affine& image_from_frame,
                                    Size image) {
  const Tensor dense = download(points);
  const auto values = values_of<float>(dense);
  Pose pose{kind.skeleton};
  for (size_t i = 0; kind.skeleton && i < kind.skeleton->size(); ++i) {
    const Point place = image_from_frame.map({values[3 * i], values[3 * i + 1]});
    pose.points.push_back({static_cast<float>(std::clamp<double>(place.x, 0, image.width)),
                           static_cast<float>(std::clamp<double>(place.y, 0, image.height)), values[3 * i + 2]});
  }
  return std::make_shared<Pose>(std::move(pose));
}

void orient(Instance& object, const OrientedBox& box, Size image) {
  object.oriented = box;
  object.box = clip(bounds_of(box), image);
}

int64_t found_shapes_bytes(const ModelDescription& model, std::span<const ImageFile* const> images, int64_t rows,
                           int micro_batch) {
  if (model.task == Task::keypoints) {
    size_t points = 0;
    for (const Class& one : model.classes) points = std::max(points, one.skeleton ? one.skeleton->size() : 0);
    return micro_batch * rows * static_cast<int64_t>(points * sizeof(Keypoint));
  }
  if (!has_masks(model.task)) return 0;
  // A mask has two runs for each stretch of a column. One that spans the image, or a ragged one of an early model,
  // comes to about a stretch for each of the image's columns.
  std::vector<int64_t> widths;
  for (const ImageFile* image : images) widths.push_back(image->size.width);
  std::ranges::sort(widths, std::greater());
  widths.resize(micro_batch);
  return rows * std::reduce(widths.begin(), widths.end()) * int64_t{2 * sizeof(uint32_t)};
}

}  // namespace lanner
