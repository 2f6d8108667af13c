#pragma once

#include <opencv2/core/mat.hpp>

#include <map>

#include "lanner/geometry/instance.h"

namespace lanner {

/// The mask as an 8-bit picture of 0 and 255, sampled at the pixel centres of `size`.
cv::Mat bitmap_from_rle(const Rle& rle, Size size);

/// The non-zero pixels of an 8-bit picture whose top left corner lies at `origin` in an image of `size`.
Rle rle_from_bitmap(const cv::Mat& bitmap, cv::Point origin, Size size);

/// The outer outline of each part, along the edges of its pixels. Holes are lost.
Polygons outlines_from_rle(const Rle& rle);

/// The same with few corners, for people to edit: within about a pixel, or a 300th of its length. Specks are left out.
Polygons rough_outlines(const Rle& rle);

/// The objects of a picture in which each has a value or colour of its own, and zero is background.
struct InstanceMap {
  Size size;
  std::map<uint64_t, Rle> instances;  ///< by value; empty where `smoothed`
  int64_t values = 0;                 ///< distinct, besides zero
  bool smoothed = false;  ///< most values are mere fringes of others, as resizing with smoothing leaves them
};

/// `values` has up to 8 bytes a pixel. Values that are `known` to be ids are smoothed only if they are too many.
InstanceMap split_instances(const cv::Mat& values, bool known = false);

/// The parts of a mask that do not touch, even at a corner.
std::vector<Rle> regions_of(const Rle& rle);

}  // namespace lanner
