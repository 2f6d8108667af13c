#include "lanner/inference/found_shapes.h"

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

}  // namespace lanner
