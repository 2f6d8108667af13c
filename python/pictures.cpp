// Objects, masks and pictures, between NumPy's arrays and the library's types.

#include "pictures.h"

#include <fmt/format.h>
#include <nanobind/stl/optional.h>

#include <numbers>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/draw.h"
#include "lanner/imaging/encoded.h"
#include "lanner/metrics/overlaps.h"
#include "lanner/predictions/prediction_output.h"

namespace lanner::python {
namespace {

using Pixels = nb::ndarray<nb::numpy, uint8_t>;
/// How a file becomes a picture: its orientation, its bands and the range of deep pixels.
using Reading = std::tuple<uint8_t, std::array<uint8_t, 3>, float, float, bool>;

Pixels array_of(const cv::Mat& picture) {
  const auto* kept = new cv::Mat(picture.isContinuous() ? picture : picture.clone());
  const nb::capsule owner(kept, [](void* own) noexcept { delete static_cast<cv::Mat*>(own); });
  return {kept->data, {static_cast<size_t>(kept->rows), static_cast<size_t>(kept->cols), 3}, owner};
}

/// `masks` is [N, H, W].
Rle mask_in(const Array<const bool>& masks, size_t index) {
  const Size size{static_cast<int>(masks.shape(2)), static_cast<int>(masks.shape(1))};
  const cv::Mat plane(size.height, size.width, CV_8U, const_cast<bool*>(masks.data() + index * pixel_count(size)));
  return rle_from_bitmap(plane, {}, size);
}

std::vector<std::array<double, 7>> rows_of(const Annotated& own) {
  std::vector<std::array<double, 7>> rows;
  for (const Instance& one : own.objects) {
    rows.push_back({one.box.x1, one.box.y1, one.box.x2, one.box.y2, one.score, static_cast<double>(one.class_index),
                    static_cast<double>(one.track_id)});
  }
  return rows;
}

/// `points` is [N, K, 3], and starts as zeros.
void fill_keypoints(const Annotated& own, const Array<float>& points) {
  for (size_t i = 0; i < own.objects.size(); ++i) {
    const std::shared_ptr<const Pose>& pose = own.objects[i].pose;
    for (size_t k = 0; pose && k < std::min(pose->points.size(), points.shape(1)); ++k) {
      const auto [x, y, score] = pose->points[k];
      std::ranges::copy(std::array{x, y, score}, points.data() + 3 * (i * points.shape(1) + k));
    }
  }
}

/// An object without one stands upright.
std::vector<std::array<double, 5>> oriented_rows_of(const Annotated& own) {
  std::vector<std::array<double, 5>> rows;
  for (const Instance& one : own.objects) {
    const auto [x, y, width, height, radians] = one.oriented.value_or(canonical(turned(one.box)));
    const double degrees = radians * 180 / std::numbers::pi;
    rows.push_back({x, y, width, height, std::abs(degrees) < 89.9999 ? degrees : -90});
  }
  return rows;
}

/// `masks` starts as zeros, and only the objects' pixels are written, so the rest need take no memory. An object with
/// no outline fills its box.
void fill_masks(const Annotated& own, const Array<bool>& masks) {
  const Size size = own.image.size;
  const nb::gil_scoped_release released;
  for (size_t i = 0; i < own.objects.size(); ++i) {
    const Instance& one = own.objects[i];
    const Rle rle = to_rle(has_mask(one.mask) ? one.mask : Polygons{box_outline(one.box)}, size);
    const Box bounds = rle_bounds(rle);
    const cv::Rect area(cv::Point2f(bounds.x1, bounds.y1), cv::Point2f(bounds.x2, bounds.y2));
    const cv::Mat plane(size.height, size.width, CV_8U, masks.data() + i * pixel_count(size));
    if (!area.empty()) plane(area).setTo(1, bitmap_from_rle(rle, size)(area));
  }
}

Pixels read_picture(const nb::bytes& file, const Reading& reading) {
  const auto& [orientation, bands, low, high, is_measured] = reading;
  ImageFile image = with_orientation(inspect_image(text_in(file)), orientation);
  image.encoding.bands = bands;
  return array_of(decode_image(image, {low, high, is_measured}));
}

/// `samples` is [H, W, 1 to 4] of uint8, uint16 or finite float32.
Pixels rgb_of(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& samples, std::tuple<float, float, bool> range) {
  const int depth = samples.itemsize() == 1 ? CV_8U : samples.itemsize() == 2 ? CV_16U : CV_32F;
  const cv::Mat given(static_cast<int>(samples.shape(0)), static_cast<int>(samples.shape(1)),
                      CV_MAKETYPE(depth, static_cast<int>(samples.shape(2))), const_cast<void*>(samples.data()));
  return array_of(as_rgb(given.clone(), std::make_from_tuple<PixelRange>(range)));
}

Pixels decoded(const nb::bytes& encoded, std::tuple<float, float, bool> range) {
  const std::string_view bytes(encoded.c_str(), encoded.size());
  cv::Mat picture;
  {
    const nb::gil_scoped_release released;
    picture = decode_encoded("<bytes>", bytes, std::make_from_tuple<PixelRange>(range));
  }
  return array_of(picture);
}

Pixels drawn(const Array<const uint8_t>& pixels, const Array<const double>& rows, const std::vector<std::string>& names,
             const std::optional<Array<const bool>>& masks, const Poses& poses, bool with_scores, int longest_side) {
  const cv::Mat source = picture_in(pixels);
  cv::Mat picture =
      std::max(source.cols, source.rows) > longest_side ? with_long_side(source, longest_side) : source.clone();
  std::vector<Instance> objects = objects_in(rows, poses);
  for (size_t i = 0; masks && i < objects.size(); ++i) objects[i].mask = mask_in(*masks, i);
  draw_objects(
      picture, {source.cols, source.rows}, objects,
      [&](const Instance& one) { return names.at(&one - objects.data()); }, with_scores);
  return array_of(picture);
}

void save_picture(const nb::bytes& name, const Array<const uint8_t>& pixels) {
  const fs::path file = text_in(name);
  const std::string suffix = file.extension();
  if (suffix != ".jpg" && suffix != ".jpeg" && suffix != ".png")
    fail(Failure::usage, "bad-value", fmt::format("{} is no name for a picture", file.string()),
         "end it in .jpg or .png");
  write_output(file, encode_picture(suffix, picture_in(pixels)));
}

}  // namespace

cv::Mat picture_in(const Array<const uint8_t>& pixels) {
  return {static_cast<int>(pixels.shape(0)), static_cast<int>(pixels.shape(1)), CV_8UC3,
          const_cast<uint8_t*>(pixels.data())};
}

std::vector<Instance> objects_in(const Array<const double>& rows, const Poses& poses) {
  std::vector<Instance> objects;
  for (size_t i = 0; i < rows.shape(0); ++i) {
    const std::span row(rows.data() + rows.shape(1) * i, rows.shape(1));
    const auto at = [&](size_t column) { return static_cast<float>(row[column]); };
    objects.push_back({.class_index = static_cast<int>(at(5)),
                       .box = {at(0), at(1), at(2), at(3)},
                       .score = at(4),
                       .track_id = static_cast<int>(row[6])});
    if (row.size() == 12) objects.back().oriented = oriented_from(row.subspan(7));
    if (poses.empty()) continue;
    const auto& [names, edges, points] = poses.at(i);
    const auto is_point = [&](int index) { return index >= 0 && index < std::ssize(points); };
    if (!std::ranges::all_of(edges, [&](const auto& edge) { return is_point(edge.first) && is_point(edge.second); }))
      fail(Failure::usage, "bad-value", "a skeleton's edge names a point that its object lacks", "count them from 0");
    Pose pose{std::make_shared<Skeleton>(Skeleton{names, edges})};
    for (const auto& [x, y, score] : points) pose.points.push_back({x, y, score});
    objects.back().pose = std::make_shared<Pose>(std::move(pose));
  }
  return objects;
}

void bind_pictures(nb::module_& module) {
  nb::class_<Annotated>(module, "Annotated")
      .def_prop_ro("file", [](const Annotated& own) { return nb::bytes(own.image.path.c_str()); })
      .def_prop_ro("size", [](const Annotated& own) { return std::tuple(own.image.size.width, own.image.size.height); })
      .def_prop_ro("reading",
                   [](const Annotated& own) {
                     return Reading(own.image.orientation, own.image.encoding.bands, own.range.low, own.range.high,
                                    own.range.is_measured);
                   })
      .def_ro("frame", &Annotated::frame)
      .def_ro("seconds", &Annotated::seconds)
      .def("pixels", [](const Annotated& own) { return array_of(*own.image.held); })
      .def("rows", rows_of)
      .def("oriented_rows", oriented_rows_of)
      .def("fill_keypoints", fill_keypoints)
      .def("fill_masks", fill_masks);
  module.def("rgb_of", rgb_of);
  module.def("decoded", decoded);
  module.def("read_picture", read_picture);
  module.def("drawn", drawn, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("save_picture", save_picture);
  module.def("rle",
             [](const Array<const bool>& masks, size_t index) { return object_of(rle_json(mask_in(masks, index))); });
  module.def("outlines",
             [](const Array<const bool>& masks, size_t index) { return rough_outlines(mask_in(masks, index)); });
}

}  // namespace lanner::python
