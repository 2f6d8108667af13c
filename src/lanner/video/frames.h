#pragma once

#include <memory>
#include <optional>

#include "lanner/base/observer.h"
#include "lanner/imaging/decode.h"

namespace lanner {

struct Frame {
  cv::Mat pixels;      ///< 8-bit RGB, upright, with square pixels
  int64_t number = 0;  ///< from 0, counting those that were passed over
  double seconds = 0;  ///< as its file gives it; in a stream, since the first, and by the clock if that is live
  Size size;           ///< as a player shows it; `pixels` may be reduced from that

  /// For a model to look at.
  ImageFile image(fs::path name = {}) const {
    ImageFile own = held_image(pixels, std::move(name));
    own.size = size;
    return own;
  }
};

struct FrameOptions {
  int step = 0;         ///< every so many frames are given; 0 for all of a recording, and the newest of a live stream
  PixelRange range;     ///< for frames deeper than 8 bits
  int threads = 0;      ///< 0 for every core
  int enough_side = 0;  ///< to save memory, a video is reduced by a whole factor to no less than this; 0 for never
};

/// A video, an image file with several pictures, or a stream.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// Nothing at the end, where damage that was passed over becomes a warning.
  virtual std::optional<Frame> next(const Observer& observer) = 0;
  /// Roughly, how long it is; 0 where that is not known.
  virtual double seconds() const { return 0; }
  /// The most memory that its decoder has had, outside this process.
  virtual int64_t decoder_bytes() const { return 0; }
};

/// A file that `kind_of` takes for a video or for pages. Throws `damaged-video` or `no-ffmpeg`.
std::unique_ptr<FrameSource> open_recording(const fs::path& file, const FrameOptions& options);

}  // namespace lanner
