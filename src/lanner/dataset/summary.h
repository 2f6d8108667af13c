#pragma once

#include <array>

#include "lanner/dataset/dataset.h"

namespace lanner {

struct SplitSummary {
  std::string name;
  int64_t images = 0;
  int64_t objects = 0;  ///< without crowds
  int64_t masks = 0;
  int64_t poses = 0;
  int64_t points = 0;  ///< that are not absent
  int64_t oriented_boxes = 0;
  int64_t crowds = 0;
  int64_t backgrounds = 0;  ///< images with no object
  std::vector<int64_t> objects_by_class;
};

template <typename T>
struct Spread {
  T least{};
  T median{};
  T most{};
};

struct DatasetSummary {
  std::vector<SplitSummary> splits;
  Spread<Size> image_sizes;  ///< by pixel count
  Spread<int64_t> objects_per_image;
  Spread<float> object_sides;                ///< the square root of the box's area, in pixels
  std::array<int64_t, 3> objects_by_size{};  ///< COCO's small, medium and large
};

DatasetSummary summarise(const Dataset& dataset);

using TextRows = std::vector<std::vector<std::string>>;

/// Tables for people: counts by split under a header, then after a blank row by class; and names with their sizes.
TextRows count_rows(const std::vector<Class>& classes, const DatasetSummary& summary);
TextRows size_rows(const DatasetSummary& summary);

}  // namespace lanner
