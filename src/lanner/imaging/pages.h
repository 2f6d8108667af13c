#pragma once

#include <functional>
#include <vector>

#include "lanner/imaging/decode.h"

namespace lanner {

/// One of the pictures in a TIFF stack, or in an animated WebP or AVIF file.
struct Page {
  int index = 0;       ///< among all that the file holds
  double seconds = 0;  ///< at which it is shown; a stack counts as `pages_a_second`
};

constexpr double pages_a_second = 25;

/// Empty for a file of any other kind, or one that is damaged.
std::vector<Page> pages_in(const fs::path& file);

/// Decodes such a file's pages, in rising order.
class PageDecoder {
 public:
  explicit PageDecoder(const fs::path& file);

  /// As 8-bit RGB. Throws `damaged-image`.
  cv::Mat decode(const Page& page, PixelRange range) const;

 private:
  fs::path file_;
  MappedFile mapped_;
  std::function<cv::Mat(int)> samples_of_;  ///< empty for a page that is damaged
};

}  // namespace lanner
