#pragma once

#include <opencv2/core/types.hpp>

#include "lanner/dataset/dataset.h"

// How alike two pictures are, by their thumbnails and their labels.
namespace lanner {

constexpr int frequencies = 8;  ///< a side, of the cosine transform whose signs are a picture's perceptual hash

/// One of the eight ways to flip and turn a picture.
struct Facing {
  int bits = 0;

  bool mirrors_x() const { return (bits & 1) != 0; }
  bool mirrors_y() const { return (bits & 2) != 0; }
  bool swaps() const { return (bits & 4) != 0; }

  Facing inverse() const { return {swaps() && mirrors_x() != mirrors_y() ? bits ^ 3 : bits}; }

  /// A point of the unit square.
  cv::Point2f operator()(cv::Point2f point) const {
    if (mirrors_x()) point.x = 1 - point.x;
    if (mirrors_y()) point.y = 1 - point.y;
    return swaps() ? cv::Point2f(point.y, point.x) : point;
  }
};

constexpr int facings = 8;

struct HashedImage {
  LabelledImage* image;
  size_t split;
  const Thumbnail* thumbnail;
  std::array<uint64_t, facings> hashes{};
};

std::array<uint64_t, facings> hashes_of(Thumbnail thumbnail);

/// Of `a`, so turned, with `b`, once each is less the plane that fits it best.
double correlation(const Thumbnail& a, Facing facing, const Thumbnail& b);

/// Whether `a`, so turned, shows the scene of `b`. `in_a_row` says that their names follow each other.
bool are_alike(const HashedImage& a, Facing facing, const HashedImage& b, bool in_a_row);

/// How far `a`, so turned, is from `b`. Both parts are about 0 for a copy.
struct Unlikeness {
  static constexpr double other_objects = 0.1;

  double pixels = 0;  ///< 1 less their correlation
  double labels = 0;  ///< the mean shift of an object's box, in shares of the picture, up to `other_objects`

  double total() const { return pixels + labels; }
};

Unlikeness unlikeness(const HashedImage& a, Facing facing, const HashedImage& b);

}  // namespace lanner
