// clang-format off
#include <cstdio>  // jpeglib.h needs FILE
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <csetjmp>

#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

constexpr int most_scans = 500;

/// libjpeg reports errors by a long jump, so everything with a destructor lives here, outside the frames it skips.
struct JpegReader {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{};
  std::jmp_buf on_error{};
  Decoded result;
  std::vector<uint8_t> ink_row;
  bool ran_out = false;

  ~JpegReader() { jpeg_destroy_decompress(&info); }
};

JpegReader& reader_of(j_common_ptr info) { return *static_cast<JpegReader*>(info->client_data); }

[[noreturn]] void stop(j_common_ptr info) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  info->err->format_message(info, text.data());
  JpegReader& reader = reader_of(info);
  reader.result.error = reader.ran_out ? "the file is cut short" : text.data();
  std::longjmp(reader.on_error, 1);
}

void on_message(j_common_ptr info, int level) {
  if (level >= 0) return;
  const int code = info->err->msg_code;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) stop(info);
  reader_of(info).ran_out |= code == JWRN_JPEG_EOF;
  reader_of(info).result.stray_bytes |= code == JWRN_JPEG_EOF || code == JWRN_EXTRANEOUS_DATA;
}

void limit_scans(j_common_ptr info) {
  JpegReader& reader = reader_of(info);
  if (reader.info.input_scan_number <= most_scans) return;
  reader.result.error = "it has more than " + std::to_string(most_scans) + " scans";
  std::longjmp(reader.on_error, 1);
}

/// A progressive file that ends between two scans raises no error, but leaves coefficients unrefined.
bool lacks_scans(const jpeg_decompress_struct& info) {
  for (int i = 0; info.coef_bits != nullptr && i < info.num_components; ++i) {
    if (std::ranges::any_of(info.coef_bits[i], [](int bits) { return bits != 0; })) return true;
  }
  return false;
}

/// Adobe's files hold 255 minus each ink.
void rgb_from_inks(const uint8_t* inks, uint8_t* rgb, int count, bool adobe) {
  const int flip = adobe ? 0 : 255;
  for (int i = 0; i < count; ++i, inks += 4, rgb += 3) {
    for (int c = 0; c < 3; ++c) rgb[c] = static_cast<uint8_t>(((inks[c] ^ flip) * (inks[3] ^ flip) + 127) / 255);
  }
}

/// Runs `work` on the opened file, and returns early if libjpeg fails.
template <typename Work>
void with_jpeg(JpegReader& reader, std::string_view bytes, const Work& work) {
  reader.info.err = jpeg_std_error(&reader.errors);
  reader.info.client_data = &reader;
  reader.errors.error_exit = stop;
  reader.errors.emit_message = on_message;
  reader.monitor.progress_monitor = limit_scans;
  if (setjmp(reader.on_error) != 0) return;
  jpeg_create_decompress(&reader.info);
  reader.info.progress = &reader.monitor;
  jpeg_mem_src(&reader.info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  work();
}

void read_rows(JpegReader& reader, int reduction) {
  jpeg_decompress_struct& info = reader.info;
  jpeg_read_header(&info, TRUE);
  const bool inks = info.num_components == 4;
  info.out_color_space = inks ? JCS_CMYK : JCS_RGB;
  info.scale_num = 1;
  info.scale_denom = reduction;
  jpeg_start_decompress(&info);
  if (reader.ran_out && lacks_scans(info)) stop(reinterpret_cast<j_common_ptr>(&info));

  cv::Mat& pixels = reader.result.pixels;
  pixels.create(static_cast<int>(info.output_height), static_cast<int>(info.output_width), CV_8UC3);
  if (inks) reader.ink_row.resize(size_t{4} * info.output_width);
  for (int y = 0; y < pixels.rows; ++y) {
    JSAMPROW row = inks ? reader.ink_row.data() : pixels.ptr(y);
    jpeg_read_scanlines(&info, &row, 1);
    if (inks) rgb_from_inks(row, pixels.ptr(y), pixels.cols, info.saw_Adobe_marker != 0);
  }
  jpeg_finish_decompress(&info);
  reader.result.stray_bytes |= info.src->bytes_in_buffer > 0;
}

}  // namespace

void read_jpeg_header(std::string_view bytes, ImageHeader& header) {
  JpegReader reader;
  with_jpeg(reader, bytes, [&] {
    jpeg_decompress_struct& info = reader.info;
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info, TRUE);
    if (reader.ran_out) return;
    header.size = {static_cast<int>(info.image_width), static_cast<int>(info.image_height)};
    header.encoding.channels = static_cast<uint8_t>(info.num_components);
    header.encoding.progressive = jpeg_has_multiple_scans(&info) == TRUE;
    for (auto* marker = info.marker_list; marker != nullptr && header.orientation == 1; marker = marker->next) {
      const std::string_view body(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (body.starts_with("Exif")) header.orientation = exif_orientation(body);
    }
  });
}

Decoded decode_jpeg(std::string_view bytes, int reduction) {
  JpegReader reader;
  with_jpeg(reader, bytes, [&] { read_rows(reader, reduction); });
  return std::move(reader.result);
}

}  // namespace lanner
