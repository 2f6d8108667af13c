#pragma once

#include <deque>

#include "lanner/dataset/labels.h"

namespace lanner {

/// Holds labels that arrive in any order of image, and hands them back image by image. Their polygons wait in one flat
/// array and are allocated only then, so that every later pass over a large dataset reads memory in order.
class LabelStore {
 public:
  /// `image` is any small number.
  void add(int image, Label label);

  /// The labels of each of `images` images, in the order they were added.
  std::vector<std::vector<Label>> take(size_t images);

 private:
  struct Stored {
    Label label;
    size_t offset = 0;  ///< into `numbers_`
    size_t parts = 0;
  };

  std::deque<Stored> labels_;
  std::vector<int> images_;
  std::vector<float> numbers_;  ///< each part's length, then its coordinates
};

}  // namespace lanner
