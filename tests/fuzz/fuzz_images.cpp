// Any bytes as an image file: the header parsers, EXIF, and the decoders that Lanner drives itself.
#include <cstdlib>

#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/codecs.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lanner;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto header = parse_image_header(bytes);
  if (!header) return 0;
  if (header->orientation < 1 || header->orientation > 8) std::abort();
  if (pixel_count(header->size) > 1 << 12) return 0;

  const Encoding& encoding = header->encoding;
  if (encoding.codec == Codec::jpeg) decode_jpeg(bytes, 1);
  if (encoding.extra_bands) decode_tiff_bands(bytes, {1, 2, 2});
  if (encoding.codec == Codec::png) {
    decode_png(bytes, PngMode::picture);
    if (const Decoded values = decode_png(bytes, PngMode::values); values.error.empty()) split_instances(values.pixels);
  }
  return 0;
}
