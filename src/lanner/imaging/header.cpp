#include "lanner/imaging/header.h"

#include <avif/avif.h>
#include <libexif/exif-data.h>
#include <openjpeg.h>
#include <webp/demux.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>

#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

using namespace std::string_view_literals;

std::string_view slice(std::string_view bytes, size_t offset, size_t count = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), count);
}

const uint8_t* unsigned_bytes(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

Size make_size(size_t width, size_t height) {
  constexpr size_t most = std::numeric_limits<int>::max();
  return {static_cast<int>(std::min(width, most)), static_cast<int>(std::min(height, most))};
}

void read_webp_header(std::string_view bytes, ImageHeader& header) {
  const WebPData data{unsigned_bytes(bytes), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data), WebPDemuxDelete);
  if (!file) return;
  header.size =
      make_size(WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH), WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT));
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(file.get(), "EXIF", 1, &exif) == 0) return;
  header.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
}

void read_avif_header(std::string_view bytes, ImageHeader& header) {
  const std::unique_ptr<avifDecoder, void (*)(avifDecoder*)> decoder(avifDecoderCreate(), avifDecoderDestroy);
  decoder->strictFlags = AVIF_STRICT_DISABLED;
  if (avifDecoderSetIOMemory(decoder.get(), unsigned_bytes(bytes), bytes.size()) != AVIF_RESULT_OK ||
      avifDecoderParse(decoder.get()) != AVIF_RESULT_OK)
    return;
  const avifImage& image = *decoder->image;
  header.size = make_size(image.width, image.height);
  header.encoding.sample_bytes = image.depth > 8 ? 2 : 1;
  constexpr std::array<uint8_t, 4> orientation_of_turns{1, 8, 3, 6};
  if ((image.transformFlags & AVIF_TRANSFORM_IROT) != 0)
    header.orientation = orientation_of_turns.at(image.irot.angle & 3);
}

void read_jpeg2000_header(std::string_view bytes, ImageHeader& header) {
  const std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream(opj_stream_create(4096, OPJ_TRUE),
                                                                      opj_stream_destroy);
  const std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec(opj_create_decompress(OPJ_CODEC_JP2),
                                                                   opj_destroy_codec);
  opj_stream_set_user_data(stream.get(), &bytes, nullptr);
  opj_stream_set_user_data_length(stream.get(), bytes.size());
  opj_stream_set_read_function(stream.get(), [](void* target, size_t count, void* source) {
    auto& unread = *static_cast<std::string_view*>(source);
    unread.remove_prefix(count = unread.copy(static_cast<char*>(target), count));
    return count > 0 ? count : SIZE_MAX;
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T count, void* source) {
    auto& unread = *static_cast<std::string_view*>(source);
    unread = slice(unread, count);
    return count;
  });
  opj_image_t* image = nullptr;
  if (opj_read_header(stream.get(), codec.get(), &image) == OPJ_TRUE) {
    header.size = make_size(image->x1 - image->x0, image->y1 - image->y0);
    header.encoding.sample_bytes = image->comps[0].prec > 8 ? 2 : 1;
  }
  opj_image_destroy(image);
}

// BMP, GIF and PNM are decoded by OpenCV's own code, which has no call that stops at the header. A size must be known
// before memory is given to the pixels, so these three read it from where it stands.

/// A little-endian field; 0 past the end.
template <typename Number>
Number field_at(std::string_view bytes, size_t offset) {
  Number value = 0;
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

void read_bmp_header(std::string_view bytes, ImageHeader& header) {
  const int64_t height = field_at<int32_t>(bytes, 22);  // negative where rows run from the top
  header.size = field_at<uint32_t>(bytes, 14) == 12
                    ? make_size(field_at<uint16_t>(bytes, 18), field_at<uint16_t>(bytes, 20))
                    : make_size(field_at<uint32_t>(bytes, 18), std::abs(height));
}

void read_gif_header(std::string_view bytes, ImageHeader& header) {
  header.size = make_size(field_at<uint16_t>(bytes, 6), field_at<uint16_t>(bytes, 8));
}

void read_pnm_header(std::string_view bytes, ImageHeader& header) {
  std::array<size_t, 3> values{};  // width, height, greatest sample
  size_t at = 2;
  for (size_t& value : values) {
    while (slice(bytes, at = bytes.find_first_not_of(" \t\r\n", at), 1) == "#") at = bytes.find('\n', at);
    const std::string_view rest = slice(bytes, at);
    at = std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - bytes.data();
  }
  header.size = make_size(values[0], values[1]);
  header.encoding.sample_bytes = values[2] > 255 ? 2 : 1;
}

}  // namespace

uint8_t exif_orientation(std::string_view exif) {
  constexpr std::string_view label = "Exif\0\0"sv;
  const std::string labelled = std::string(exif.starts_with(label) ? "" : label).append(exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), unsigned_bytes(labelled), labelled.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < 2) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  const uint32_t value =
      entry->format == EXIF_FORMAT_LONG ? exif_get_long(entry->data, order) : exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<uint8_t>(value) : 1;
}

Codec sniff_codec(std::string_view bytes) {
  if (bytes.starts_with("\xff\xd8\xff")) return Codec::jpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return Codec::png;
  if (bytes.starts_with("RIFF") && slice(bytes, 8, 4) == "WEBP") return Codec::webp;
  if (bytes.starts_with("BM")) return Codec::bmp;
  if (bytes.starts_with("GIF8")) return Codec::gif;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(magic)) return Codec::tiff;
  }
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return Codec::pnm;
  if (slice(bytes, 4, 4) == "ftyp") {
    const std::string_view brands = slice(bytes, 8, 32);
    if (brands.find("avif") != std::string_view::npos) return Codec::avif;
    if (brands.find("hei") != std::string_view::npos || brands.starts_with("mif1")) return Codec::heic;
  }
  if (slice(bytes, 4, 4) == "jP  ") return Codec::jpeg2000;
  if (slice(bytes, 4, 4) == "JXL " || bytes.starts_with("\xff\x0a")) return Codec::jpeg_xl;
  return Codec::unknown;
}

std::string_view codec_name(Codec codec) {
  constexpr std::array names{"unknown", "JPEG", "PNG",  "WebP", "BMP",       "GIF",
                             "TIFF",    "PNM",  "AVIF", "HEIC", "JPEG 2000", "JPEG XL"};
  return names.at(static_cast<size_t>(codec));
}

std::optional<ImageHeader> parse_image_header(std::string_view bytes) {
  ImageHeader header{.encoding = {.codec = sniff_codec(bytes), .file_bytes = static_cast<int64_t>(bytes.size())}};
  const Codec codec = header.encoding.codec;
  if (codec == Codec::jpeg) read_jpeg_header(bytes, header);
  if (codec == Codec::png) read_png_header(bytes, header);
  if (codec == Codec::tiff) read_tiff_header(bytes, header);
  if (codec == Codec::webp) read_webp_header(bytes, header);
  if (codec == Codec::avif) read_avif_header(bytes, header);
  if (codec == Codec::heic) read_heic_header(bytes, header);
  if (codec == Codec::jpeg2000) read_jpeg2000_header(bytes, header);
  if (codec == Codec::bmp) read_bmp_header(bytes, header);
  if (codec == Codec::gif) read_gif_header(bytes, header);
  if (codec == Codec::pnm) read_pnm_header(bytes, header);
  if (header.size.width <= 0 || header.size.height <= 0) return std::nullopt;
  return header;
}

}  // namespace lanner
