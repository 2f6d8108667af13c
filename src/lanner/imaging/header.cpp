#include "lanner/imaging/header.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <limits>

namespace lanner {
namespace {

using namespace std::string_view_literals;

/// Bytes that read as zero past their end, so that a short file gives an empty size and never a fault.
struct Bytes {
  std::string_view data;
  bool big_endian = true;

  std::string_view slice(size_t offset, size_t count = std::string_view::npos) const {
    return data.substr(std::min(offset, data.size()), count);
  }
  size_t number(size_t offset, size_t width) const {
    const std::string_view field = slice(offset, width);
    if (field.size() < width) return 0;
    size_t value = 0;
    for (size_t i = 0; i < width; ++i) value = value << 8 | static_cast<uint8_t>(field[big_endian ? i : width - 1 - i]);
    return value;
  }
};

Size make_size(size_t width, size_t height) {
  constexpr size_t most = std::numeric_limits<int>::max();
  return {static_cast<int>(std::min(width, most)), static_cast<int>(std::min(height, most))};
}

uint8_t make_byte(size_t value) { return static_cast<uint8_t>(std::clamp<size_t>(value, 1, 255)); }

enum TiffTag : uint16_t {
  tag_width = 256,
  tag_height = 257,
  tag_bits = 258,
  tag_photometric = 262,
  tag_orientation = 274,
  tag_samples = 277,
  tag_extra_samples = 338
};

/// The first value of a tag in the first directory of a TIFF or BigTIFF structure, which is also what EXIF is.
size_t tiff_value(std::string_view tiff, TiffTag tag, size_t absent) {
  const Bytes bytes{tiff, tiff.starts_with("MM")};
  const size_t word = bytes.number(2, 2) == 43 ? 8 : 4;
  const size_t directory = bytes.number(word, word);
  if (directory >= tiff.size()) return absent;
  const size_t count_width = word == 8 ? 8 : 2;
  size_t entry = directory + count_width;
  for (size_t left = bytes.number(directory, count_width); left > 0 && entry < tiff.size(); --left) {
    if (bytes.number(entry, 2) == tag) {
      const size_t type = bytes.number(entry + 2, 2);
      const size_t width = type == 3 ? 2 : type == 16 ? 8 : 4;
      const size_t value = entry + 4 + word;
      return bytes.number(bytes.number(entry + 4, word) > word / width ? bytes.number(value, word) : value, width);
    }
    entry += 4 + 2 * word;
  }
  return absent;
}

uint8_t exif_orientation(std::string_view exif) {
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  const size_t value = tiff_value(exif, tag_orientation, 1);
  return value >= 1 && value <= 8 ? static_cast<uint8_t>(value) : 1;
}

void read_jpeg(Bytes bytes, ImageHeader& header) {
  ImageHeader found = header;
  for (size_t at = 2; (at = bytes.data.find('\xff', at)) != std::string_view::npos;) {
    const size_t marker = bytes.number(at + 1, 1);
    if (marker == 0xff || marker <= 1 || (marker >= 0xd0 && marker <= 0xd9)) {
      ++at;
      continue;
    }
    const size_t length = bytes.number(at + 2, 2);
    const Bytes body{bytes.slice(at + 4, std::max<size_t>(length, 2) - 2)};
    if (marker == 0xe1 && body.data.starts_with("Exif") && found.orientation == 1) {
      found.orientation = exif_orientation(body.data);
    } else if (marker >= 0xc0 && marker <= 0xcf && marker != 0xc4 && marker != 0xc8 && marker != 0xcc) {
      found.size = make_size(body.number(3, 2), body.number(1, 2));
      found.encoding.channels = make_byte(body.number(5, 1));
      found.encoding.progressive = (marker & 3) == 2;
    } else if (marker == 0xda) {
      found.encoding.progressive |= body.number(0, 1) < found.encoding.channels;
      header = found;
      return;
    }
    at += 2 + length;
  }
}

void read_png(Bytes bytes, ImageHeader& header) {
  header.size = make_size(bytes.number(16, 4), bytes.number(20, 4));
  header.encoding.sample_bytes = bytes.number(24, 1) == 16 ? 2 : 1;
  const size_t colour_type = bytes.number(25, 1);
  header.encoding.channels = colour_type == 0 || colour_type == 2 ? 3 : 4;
  for (size_t at = 8; at < bytes.data.size(); at += 12 + bytes.number(at, 4)) {
    const std::string_view type = bytes.slice(at + 4, 4);
    if (type == "eXIf") header.orientation = exif_orientation(bytes.slice(at + 8, bytes.number(at, 4)));
    if (type == "tRNS") header.encoding.channels = 4;
    if (type == "IDAT") return;
  }
  header.size = {};
}

void read_webp(Bytes bytes, ImageHeader& header) {
  const std::string_view kind = bytes.slice(12, 4);
  if (kind == "VP8 ") header.size = make_size(bytes.number(26, 2) & 0x3fff, bytes.number(28, 2) & 0x3fff);
  if (const size_t bits = bytes.number(21, 4); kind == "VP8L") {
    header.size = make_size((bits & 0x3fff) + 1, (bits >> 14 & 0x3fff) + 1);
  }
  if (kind == "VP8X") header.size = make_size(bytes.number(24, 3) + 1, bytes.number(27, 3) + 1);
  for (size_t at = 12; at < bytes.data.size(); at += 8 + (bytes.number(at + 4, 4) + 1) / 2 * 2) {
    if (bytes.slice(at, 4) != "EXIF") continue;
    header.orientation = exif_orientation(bytes.slice(at + 8, bytes.number(at + 4, 4)));
  }
}

void read_bmp(Bytes bytes, ImageHeader& header) {
  const int64_t height = static_cast<int32_t>(bytes.number(22, 4));  // negative where rows run from the top
  header.size = bytes.number(14, 4) == 12 ? make_size(bytes.number(18, 2), bytes.number(20, 2))
                                          : make_size(bytes.number(18, 4), std::abs(height));
}

void read_tiff(std::string_view tiff, ImageHeader& header) {
  header.size = make_size(tiff_value(tiff, tag_width, 0), tiff_value(tiff, tag_height, 0));
  header.encoding.sample_bytes = make_byte((std::min<size_t>(tiff_value(tiff, tag_bits, 1), 64) + 7) / 8);
  const uint8_t samples = header.encoding.channels = make_byte(tiff_value(tiff, tag_samples, 1));
  const size_t photometric = tiff_value(tiff, tag_photometric, 1);
  const int colours = photometric == 5 ? 4 : photometric == 2 || photometric > 3 ? 3 : 1;
  const int alpha = tiff_value(tiff, tag_extra_samples, 1) != 0 ? 1 : 0;
  header.encoding.extra_bands = samples > colours + alpha;
  header.orientation = exif_orientation(tiff);
}

void read_pnm(Bytes bytes, ImageHeader& header) {
  std::array<size_t, 3> values{};  // width, height, greatest sample
  size_t at = 2;
  for (size_t& value : values) {
    while (bytes.slice(at = bytes.data.find_first_not_of(" \t\r\n", at), 1) == "#") at = bytes.data.find('\n', at);
    const std::string_view rest = bytes.slice(at);
    at = std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - bytes.data.data();
  }
  header.size = make_size(values[0], values[1]);
  header.encoding.sample_bytes = values[2] > 255 ? 2 : 1;
}

/// The body of the first box of a type, in the box structure that AVIF and JPEG 2000 share.
Bytes box_body(Bytes bytes, std::string_view type) {
  const size_t at = bytes.data.find(type);
  return {at == std::string_view::npos ? std::string_view{} : bytes.slice(at + type.size())};
}

void read_avif(Bytes bytes, ImageHeader& header) {
  // Tiles and thumbnails have extents too: the largest is the picture's.
  const Bytes properties{bytes.slice(0, bytes.data.find("mdat"))};
  for (Bytes extent = box_body(properties, "ispe"); !extent.data.empty(); extent = box_body(extent, "ispe")) {
    header.size = std::max(header.size, make_size(extent.number(4, 4), extent.number(8, 4)));
  }
  header.encoding.sample_bytes = box_body(properties, "pixi").number(5, 1) > 8 ? 2 : 1;
  constexpr std::array<uint8_t, 4> orientation_of_turns{1, 8, 3, 6};
  header.orientation = orientation_of_turns.at(box_body(properties, "irot").number(0, 1) & 3);
}

void read_jpeg2000(Bytes bytes, ImageHeader& header) {
  const Bytes fields = box_body(bytes, "ihdr");
  header.size = make_size(fields.number(4, 4), fields.number(0, 4));
  header.encoding.sample_bytes = (fields.number(10, 1) & 0x7f) >= 8 ? 2 : 1;
}

}  // namespace

Codec sniff_codec(std::string_view bytes) {
  const Bytes file{bytes};
  if (bytes.starts_with("\xff\xd8\xff")) return Codec::jpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return Codec::png;
  if (bytes.starts_with("RIFF") && file.slice(8, 4) == "WEBP") return Codec::webp;
  if (bytes.starts_with("BM")) return Codec::bmp;
  if (bytes.starts_with("GIF8")) return Codec::gif;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(magic)) return Codec::tiff;
  }
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return Codec::pnm;
  if (file.slice(4, 4) == "ftyp") {
    const std::string_view brands = file.slice(8, 32);
    if (brands.find("avif") != std::string_view::npos) return Codec::avif;
    if (brands.find("hei") != std::string_view::npos || brands.starts_with("mif1")) return Codec::heic;
  }
  if (file.slice(4, 4) == "jP  ") return Codec::jpeg2000;
  if (file.slice(4, 4) == "JXL " || bytes.starts_with("\xff\x0a")) return Codec::jpeg_xl;
  return Codec::unknown;
}

std::string_view codec_name(Codec codec) {
  constexpr std::array names{"unknown", "JPEG", "PNG",  "WebP", "BMP",       "GIF",
                             "TIFF",    "PNM",  "AVIF", "HEIC", "JPEG 2000", "JPEG XL"};
  return names.at(static_cast<size_t>(codec));
}

std::optional<ImageHeader> parse_image_header(std::string_view bytes) {
  ImageHeader header{.encoding = {.codec = sniff_codec(bytes), .file_bytes = static_cast<int64_t>(bytes.size())}};
  const Bytes big{bytes, true};
  const Bytes little{bytes, false};
  const Codec codec = header.encoding.codec;
  if (codec == Codec::jpeg) read_jpeg(big, header);
  if (codec == Codec::png) read_png(big, header);
  if (codec == Codec::webp) read_webp(little, header);
  if (codec == Codec::bmp) read_bmp(little, header);
  if (codec == Codec::gif) header.size = make_size(little.number(6, 2), little.number(8, 2));
  if (codec == Codec::tiff) read_tiff(bytes, header);
  if (codec == Codec::pnm) read_pnm(big, header);
  if (codec == Codec::avif) read_avif(big, header);
  if (codec == Codec::jpeg2000) read_jpeg2000(big, header);
  if (header.size.width <= 0 || header.size.height <= 0) return std::nullopt;
  return header;
}

}  // namespace lanner
