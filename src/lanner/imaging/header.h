#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lanner/geometry/box.h"

namespace lanner {

enum class Codec : uint8_t { unknown, jpeg, png, webp, bmp, gif, tiff, pnm, avif, heic, jpeg2000, jpeg_xl };

/// How an image is stored, as far as that decides the work and memory of decoding it.
struct Encoding {
  Codec codec = Codec::unknown;
  uint8_t channels = 4;
  uint8_t sample_bytes = 1;
  bool progressive = false;        ///< a JPEG whose coefficients are all held while it is decoded
  bool extra_bands = false;        ///< a TIFF with channels beyond colour and alpha
  std::array<uint8_t, 3> bands{};  ///< of those, the ones to use as red, green and blue, from 1; 0 if none is chosen
  int64_t file_bytes = 0;
  size_t checksum = 0;  ///< std::hash of the bytes that passed the check; 0 for a file that has not had one
};

inline bool has_room_for_alpha(const Encoding& encoding) {
  return encoding.codec != Codec::jpeg && encoding.channels % 2 == 0;
}

struct ImageHeader {
  Encoding encoding;
  Size size;                ///< as the decoder returns it, before `orientation`
  uint8_t orientation = 1;  ///< from EXIF, 1..8
};

/// The codec that the first bytes announce, whatever the file is called.
Codec sniff_codec(std::string_view bytes);
/// Such as "640 x 480".
inline std::string size_text(Size size) { return std::to_string(size.width) + " x " + std::to_string(size.height); }

/// Such as "JPEG".
std::string_view codec_name(Codec codec);

/// Nothing where the header is unknown, damaged or cut short.
std::optional<ImageHeader> parse_image_header(std::string_view bytes);

}  // namespace lanner
