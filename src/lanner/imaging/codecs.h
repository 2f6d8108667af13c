#pragma once

#include <opencv2/core/mat.hpp>

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/imaging/header.h"

// JPEG, PNG, HEIC and many-band TIFF go straight to their libraries. OpenCV returns a cut JPEG as partly grey, prints
// PNG warnings, expands palettes and reads at most four bands.
namespace lanner {

/// Pixels as stored: grey, RGB or RGBA, at the file's depth, with no orientation applied.
struct Decoded {
  cv::Mat pixels;
  std::string error;  ///< empty where the picture is whole
  bool stray_bytes = false;
  bool indexed = false;  ///< the pixels are palette indices
  float no_data = NAN;   ///< the value that the file gives to pixels that have none
};

/// The orientation, 1..8, in EXIF data with or without the label that a JPEG gives it.
uint8_t exif_orientation(std::string_view exif);

/// Each leaves the size empty where the header is damaged or cut short.
void read_jpeg_header(std::string_view bytes, ImageHeader& header);
void read_png_header(std::string_view bytes, ImageHeader& header);
void read_tiff_header(std::string_view bytes, ImageHeader& header);
void read_heic_header(std::string_view bytes, ImageHeader& header);

/// 8-bit RGB at 1 / `reduction` of the size, rounded up; `reduction` is 1, 2, 4 or 8.
Decoded decode_jpeg(std::string_view bytes, int reduction);

enum class PngMode : uint8_t {
  picture,  ///< RGB or RGBA
  values    ///< grey values and palette indices as they are, in one channel; colours as RGB; no alpha
};

Decoded decode_png(std::string_view bytes, PngMode mode);

/// The main picture, upright, in 8 bits.
Decoded decode_heic(std::string_view bytes);

/// What OpenCV has decoded, as `Decoded` has it.
cv::Mat from_opencv(cv::Mat pixels);

/// The numbers of the directories that are pictures of their own, and not a preview, an overview or a mask of one.
std::vector<int> tiff_pages(std::string_view bytes);

/// The value of GDAL's tag for it, or NaN.
float tiff_no_data(std::string_view bytes);

/// Three bands, counted from 1, as RGB.
Decoded decode_tiff_bands(std::string_view bytes, std::array<uint8_t, 3> bands);

}  // namespace lanner
