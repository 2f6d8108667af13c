#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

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

/// For each object, its skeleton's names and edges, and x, y and score of each point.
using Poses = std::vector<
    std::tuple<std::vector<std::string>, std::vector<std::pair<int, int>>, std::vector<std::array<float, 3>>>>;

/// `rows` is [N, 7]: x1, y1, x2, y2, score, class, track; or [N, 12], with an oriented box as predictions.json has it.
/// `poses` may be empty.
std::vector<Instance> objects_in(const Array<const double>& rows, const Poses& poses);

}  // namespace lanner::python
