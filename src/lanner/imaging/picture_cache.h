#pragma once

#include <map>
#include <mutex>

#include "lanner/imaging/decode.h"

namespace lanner {

/// Decoded pictures, as reduced as their decoder left them. Every epoch reads them all, so it keeps the first that fit
/// and drops none. Thread-safe.
class PictureCache {
 public:
  explicit PictureCache(int64_t bytes) : room_bytes_(bytes) {}

  /// What decode_image gives, but shared, so it must not be written to. The image must outlive the cache, and the
  /// range must always be the same.
  cv::Mat decode(const ImageFile& image, PixelRange range, double scale);

 private:
  std::mutex mutex_;
  std::map<std::pair<const ImageFile*, int>, cv::Mat> pictures_;
  int64_t room_bytes_;
};

}  // namespace lanner
