#pragma once

#include <nanobind/ndarray.h>

#include "call.h"
#include "lanner/geometry/instance.h"
#include "lanner/imaging/decode.h"

namespace lanner::python {

template <typename T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

/// An image with its objects, from a model or from labels.
struct Annotated {
  ImageFile image;
  PixelRange range;
  std::vector<Instance> objects;
  int64_t frame = -1;
  double seconds = 0;
};

/// `pixels` is RGB, [H, W, 3]. It is not copied.
cv::Mat picture_in(const Array<const uint8_t>& pixels);

/// `rows` is [N, 7]: x1, y1, x2, y2, score, class, track.
std::vector<Instance> objects_in(const Array<const double>& rows);

}  // namespace lanner::python
