#pragma once

#include <opencv2/core/mat.hpp>

#include <cstdint>
#include <memory>

#include "lanner/base/files.h"
#include "lanner/geometry/box.h"
#include "lanner/imaging/codecs.h"
#include "lanner/imaging/header.h"
#include "lanner/imaging/pixels.h"
#include "lanner/imaging/value_spans.h"

namespace lanner {

/// An image on disk, as its labels see it.
struct ImageFile {
  fs::path path;
  Size size;                ///< after `orientation`
  uint8_t orientation = 1;  ///< the EXIF orientation to apply, 1..8
  Encoding encoding;
  std::shared_ptr<const cv::Mat>
      held;  ///< for a picture that has no file, whose `path` only names it; it may be reduced from `size`
  bool may_be_reduced = true;  ///< a JPEG, while it is decoded, which is quicker but changes its pixels a little
};

/// A picture in memory, such as a video's frame or a tile, as 8-bit RGB. Its pixels are not copied.
ImageFile held_image(cv::Mat picture, fs::path name = {});

/// Reads the header alone, and takes the orientation from EXIF. Throws Error for what is not a readable image.
ImageFile inspect_image(const fs::path& file);

/// Whether a folder listing should take this for an image: a known suffix in any case, and no hidden file.
bool is_image_name(const fs::path& file);

/// The whole image, upright, as 8-bit RGB. A JPEG is reduced while it is decoded, to no less than `scale` times
/// its size; other formats come at full size. Thread-safe. Throws Error; a file that stays unreadable through a
/// few retries, as on a network drive that has dropped, throws `image-unavailable` with Failure::stopped.
cv::Mat decode_image(const ImageFile& image, PixelRange range, double scale = 1);

/// The factor by which decode_image reduces the image at this scale.
int decoding_reduction(const ImageFile& image, double scale);

/// An upper bound on the memory that decode_image holds at any moment with these arguments.
int64_t decode_bytes(const ImageFile& image, double scale);

/// An upright picture in grey, reduced to a square, with its darkest cell 0 and its brightest 255. A flat one is all 0.
constexpr int thumbnail_side = 12;
using Thumbnail = std::array<uint8_t, size_t{thumbnail_side} * thumbnail_side>;

/// What decoding a whole file shows beyond its header.
struct PixelFacts {
  PixelRange values;           ///< the least and greatest sample of an image deeper than 8 bits
  bool varying_alpha = false;  ///< decode_image lays it on a plain ground
  bool stray_bytes = false;    ///< a JPEG with bytes to spare or no end marker, whose picture is whole
  Thumbnail thumbnail{};
  ValueSpans spans;  ///< of an image deeper than 8 bits
};

/// Decodes every byte of `image`, given as `bytes`, in the memory of decode_bytes(image, 0). Throws Error.
PixelFacts examine_pixels(const ImageFile& image, std::string_view bytes);

/// A mask picture's values as they are stored: grey, palette indices or RGB. Its `error` says why there are none.
Decoded decode_values(std::string_view bytes);

/// inspect_image for a file that is in memory already.
ImageFile inspect_image(const fs::path& file, std::string_view bytes);

/// The same file under another orientation.
ImageFile with_orientation(ImageFile image, uint8_t orientation);

}  // namespace lanner
