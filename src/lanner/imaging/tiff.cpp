#include <tiffio.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>

#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

struct Cursor {
  std::string_view bytes;
  size_t position = 0;
};

tmsize_t read_bytes(thandle_t handle, void* target, tmsize_t count) {
  Cursor& cursor = *static_cast<Cursor*>(handle);
  if (cursor.position > cursor.bytes.size()) return 0;
  const size_t copied = cursor.bytes.copy(static_cast<char*>(target), count, cursor.position);
  cursor.position += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Cursor& cursor = *static_cast<Cursor*>(handle);
  return cursor.position = offset + (whence == SEEK_CUR   ? cursor.position
                                     : whence == SEEK_END ? cursor.bytes.size()
                                                          : 0);
}

std::unique_ptr<TIFF, void (*)(TIFF*)> open_tiff(Cursor& cursor) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  const auto keep_quiet = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_quiet, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_quiet, nullptr);
  const auto size = [](thandle_t handle) -> toff_t { return static_cast<Cursor*>(handle)->bytes.size(); };
  return {TIFFClientOpenExt(
              "image", "rm", &cursor, read_bytes, read_bytes, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr,
              options.get()),
          TIFFClose};
}

template <typename T>
T field(TIFF* tiff, uint32_t tag) {
  T value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

int opencv_depth(int bits, int format) {
  if (format == SAMPLEFORMAT_IEEEFP) return bits == 32 ? CV_32F : -1;
  if (bits == 16) return format == SAMPLEFORMAT_INT ? CV_16S : CV_16U;
  return bits == 8 ? CV_8U : -1;
}

}  // namespace

void read_tiff_header(std::string_view bytes, ImageHeader& header) {
  Cursor cursor{bytes};
  const auto file = open_tiff(cursor);
  TIFF* tiff = file.get();
  if (tiff == nullptr) return;
  const auto side = [&](uint32_t tag) {
    return static_cast<int>(std::min<uint32_t>(field<uint32_t>(tiff, tag), INT32_MAX));
  };
  header.size = {side(TIFFTAG_IMAGEWIDTH), side(TIFFTAG_IMAGELENGTH)};
  header.encoding.sample_bytes = (std::clamp<int>(field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE), 1, 64) + 7) / 8;
  header.encoding.channels = std::clamp<int>(field<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL), 1, 255);
  const auto photometric = field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  const int colours = photometric == PHOTOMETRIC_SEPARATED                                  ? 4
                      : photometric == PHOTOMETRIC_RGB || photometric > PHOTOMETRIC_PALETTE ? 3
                                                                                            : 1;
  uint16_t extras = 0;
  uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const int alpha = extras == 0 || kinds[0] != EXTRASAMPLE_UNSPECIFIED ? 1 : 0;
  header.encoding.extra_bands = header.encoding.channels > colours + alpha;
  header.orientation = std::clamp<int>(field<uint16_t>(tiff, TIFFTAG_ORIENTATION), 1, 8);
}

std::vector<int> tiff_pages(std::string_view bytes) {
  Cursor cursor{bytes};
  const auto file = open_tiff(cursor);
  std::vector<int> pages;
  for (int number = 0; file && (number == 0 || TIFFReadDirectory(file.get()) != 0); ++number) {
    if ((field<uint32_t>(file.get(), TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
      pages.push_back(number);
  }
  return pages;
}

float tiff_no_data(std::string_view bytes) {
  Cursor cursor{bytes};
  const auto file = open_tiff(cursor);
  const TIFFField* tag = file ? TIFFFindField(file.get(), TIFFTAG_GDAL_NODATA, TIFF_ANY) : nullptr;
  if (tag == nullptr || TIFFFieldDataType(tag) != TIFF_ASCII) return NAN;
  // libtiff gives a count too for a tag that it does not know.
  uint32_t count = 0;
  const char* text = nullptr;
  const bool is_counted = TIFFFieldPassCount(tag) != 0;
  const int found = is_counted ? TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &count, &text)
                               : TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &text);
  double value = NAN;
  if (found != 0 && text != nullptr) std::from_chars(text, text + (is_counted ? count : std::strlen(text)), value);
  return static_cast<float>(value);
}

Decoded decode_tiff_bands(std::string_view bytes, std::array<uint8_t, 3> bands) {
  Cursor cursor{bytes};
  const auto file = open_tiff(cursor);
  TIFF* tiff = file.get();
  if (tiff == nullptr) return {.error = "its directory is damaged"};
  const auto samples = field<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
  const int depth =
      opencv_depth(field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE), field<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT));
  if (depth < 0) return {.error = "its samples are not 8-bit, 16-bit or 32-bit float"};
  if (std::ranges::min(bands) < 1 || std::ranges::max(bands) > samples) return {.error = "it lacks a chosen band"};

  cv::Mat pixels(field<int>(tiff, TIFFTAG_IMAGELENGTH), field<int>(tiff, TIFFTAG_IMAGEWIDTH), CV_MAKETYPE(depth, 3));
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const bool planar = field<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const size_t rows = pixels.rows;
  const size_t columns = pixels.cols;
  const size_t block_width = tiled ? field<uint32_t>(tiff, TIFFTAG_TILEWIDTH) : columns;
  const size_t block_height =
      std::min<size_t>(rows, field<uint32_t>(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP));
  if (block_width == 0 || block_height == 0 || block_width > columns + 4096) return {.error = "its blocks are damaged"};
  const size_t sample = pixels.elemSize1();
  const size_t stride = planar ? sample : sample * samples;
  std::vector<uint8_t> block(block_width * block_height * stride);
  const auto block_bytes = static_cast<tmsize_t>(block.size());

  for (size_t top = 0; top < rows; top += block_height) {
    for (size_t left = 0; left < columns; left += block_width) {
      for (size_t channel = 0; channel < 3; ++channel) {
        const uint16_t plane = planar ? bands.at(channel) - 1 : 0;
        if (planar || channel == 0) {
          const tmsize_t read =
              tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), block.data(), block_bytes)
                    : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.data(), block_bytes);
          if (read < 0) return {.error = "its data is damaged or cut short"};
        }
        const uint8_t* first = block.data() + (planar ? 0 : (bands.at(channel) - 1) * sample);
        for (size_t y = top; y < std::min(rows, top + block_height); ++y) {
          for (size_t x = left; x < std::min(columns, left + block_width); ++x) {
            std::memcpy(pixels.ptr(static_cast<int>(y)) + (3 * x + channel) * sample,
                        first + ((y - top) * block_width + x - left) * stride, sample);
          }
        }
      }
    }
  }
  return {.pixels = pixels};
}

}  // namespace lanner
