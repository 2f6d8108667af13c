#include "lanner/imaging/picture_cache.h"

namespace lanner {

cv::Mat PictureCache::decode(const ImageFile& image, PixelRange range, double scale) {
  const std::pair key(&image, decoding_reduction(image, scale));
  std::unique_lock lock(mutex_);
  if (const auto found = pictures_.find(key); found != pictures_.end()) return found->second;
  lock.unlock();
  cv::Mat picture = decode_image(image, range, scale);
  const auto bytes = static_cast<int64_t>(picture.total() * picture.elemSize());
  lock.lock();
  if (bytes <= room_bytes_ && pictures_.emplace(key, picture).second) room_bytes_ -= bytes;
  return picture;
}

}  // namespace lanner
