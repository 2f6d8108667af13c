#include <png.h>

#include <bit>
#include <cstring>

#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

/// libpng reports errors by a long jump, so everything with a destructor lives here, outside the frames it skips.
struct PngReader {
  std::string_view unread;
  png_structp png = nullptr;
  png_infop info = nullptr;
  Decoded result;

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

[[noreturn]] void stop(png_structp png, png_const_charp message) {
  static_cast<PngReader*>(png_get_error_ptr(png))->result.error = message;
  png_longjmp(png, 1);
}

void supply(png_structp png, png_bytep target, size_t count) {
  std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread;
  if (count > unread.size()) png_error(png, "the file is cut short");
  std::memcpy(target, unread.data(), count);
  unread.remove_prefix(count);
}

/// Runs `work` once all that precedes the pixels has been read, and returns early if libpng fails.
template <typename Work>
void with_png(PngReader& reader, const Work& work) {
  reader.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader, stop, [](png_structp, png_const_charp) {});
  reader.info = png_create_info_struct(reader.png);
  if (reader.info == nullptr) throw std::bad_alloc();
  if (setjmp(png_jmpbuf(reader.png)) != 0) return;
  png_set_read_fn(reader.png, &reader, supply);
  png_read_info(reader.png, reader.info);
  work();
}

void read_rows(PngReader& reader, PngMode mode) {
  png_structp png = reader.png;
  if (mode == PngMode::picture) {
    png_set_expand(png);
    png_set_gray_to_rgb(png);
  } else {
    png_set_packing(png);
    png_set_strip_alpha(png);
    reader.result.indexed = png_get_color_type(png, reader.info) == PNG_COLOR_TYPE_PALETTE;
  }
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);

  cv::Mat& pixels = reader.result.pixels;
  const int depth = png_get_bit_depth(png, reader.info) == 16 ? CV_16U : CV_8U;
  pixels.create(static_cast<int>(png_get_image_height(png, reader.info)),
                static_cast<int>(png_get_image_width(png, reader.info)),
                CV_MAKETYPE(depth, png_get_channels(png, reader.info)));
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < pixels.rows; ++y) png_read_row(png, pixels.ptr(y), nullptr);
  }
}

}  // namespace

void read_png_header(std::string_view bytes, ImageHeader& header) {
  PngReader reader{.unread = bytes};
  with_png(reader, [&] {
    png_structp png = reader.png;
    header.size = {static_cast<int>(png_get_image_width(png, reader.info)),
                   static_cast<int>(png_get_image_height(png, reader.info))};
    header.encoding.sample_bytes = png_get_bit_depth(png, reader.info) == 16 ? 2 : 1;
    const int colours = png_get_color_type(png, reader.info);
    const bool opaque = (colours == PNG_COLOR_TYPE_GRAY || colours == PNG_COLOR_TYPE_RGB) &&
                        png_get_valid(png, reader.info, PNG_INFO_tRNS) == 0;
    header.encoding.channels = opaque ? 3 : 4;
    png_uint_32 size = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png, reader.info, &size, &exif) != 0)
      header.orientation = exif_orientation({reinterpret_cast<const char*>(exif), size});
  });
}

Decoded decode_png(std::string_view bytes, PngMode mode) {
  PngReader reader{.unread = bytes};
  with_png(reader, [&] { read_rows(reader, mode); });
  return std::move(reader.result);
}

}  // namespace lanner
