#include "lanner/imaging/decode.h"

#include <fmt/format.h>
#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <fstream>
#include <thread>

#include "lanner/base/cache.h"
#include "lanner/base/diagnostic.h"
#include "lanner/base/units.h"
#include "lanner/imaging/codecs.h"
#include "lanner/imaging/encoded.h"
#include "lanner/imaging/thumbnail.h"

namespace lanner {
namespace {

constexpr int64_t most_pixels = int64_t{1} << 30;
constexpr int64_t most_file_bytes = 2 * gibibyte;

[[noreturn]] void fail_damaged(const fs::path& file, const std::string& reason) {
  fail(Failure::refused, "damaged-image", fmt::format("cannot decode {}: {}", file.string(), reason),
       "copy the file again from its source, or remove it", {.file = file, .excerpt = reason});
}

[[noreturn]] void fail_codec(const fs::path& file, Codec codec) {
  fail(Failure::refused, "missing-codec", fmt::format("this build has no decoder for {} images", codec_name(codec)),
       "convert them to JPEG or PNG", {.file = file, .excerpt = std::string(codec_name(codec))});
}

int jpeg_reduction(const ImageFile& image, double scale) {
  int reduction = image.may_be_reduced ? 8 : 1;
  while (reduction > 1 && scale * reduction > 1) reduction /= 2;
  return reduction;
}

cv::Mat upright(cv::Mat pixels, uint8_t orientation) {
  if (orientation > 4) pixels = pixels.t();
  constexpr std::array<int, 3> flip_codes{1, -1, 0};  // left to right, both ways, top to bottom
  if (const int step = (orientation - 1) % 4; step > 0) cv::flip(pixels, pixels, flip_codes.at(step - 1));
  return pixels;
}

/// In 8 bits, 16 bits or floats.
cv::Mat with_plain_samples(cv::Mat pixels) {
  if (pixels.depth() != CV_8U && pixels.depth() != CV_16U) pixels.convertTo(pixels, CV_32F);
  return pixels;
}

Decoded decode_with_opencv(const ImageFile& image, std::string_view bytes) {
  [[maybe_unused]] static const auto previous = cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  if (bytes.size() > std::numeric_limits<int>::max()) return {.error = "the file is over 2 GiB"};
  cv::Mat pixels;
  try {
    pixels =
        cv::imdecode(cv::_InputArray(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
                     cv::IMREAD_UNCHANGED);
  } catch (const cv::Exception& error) {
    return {.error = error.err};
  }
  if (pixels.empty()) {
    if (fs::exists(image.path) && !cv::haveImageReader(image.path)) fail_codec(image.path, image.encoding.codec);
    return {.error = "its data is damaged or cut short"};
  }
  // OpenCV turns a TIFF upright whatever it is asked. Each orientation undoes itself, except that 6 and 8 undo each
  // other.
  if (const uint8_t turn = image.orientation; image.encoding.codec == Codec::tiff)
    pixels = upright(pixels, turn == 6 ? 8 : turn == 8 ? 6 : turn);
  return {.pixels = from_opencv(pixels)};
}

Decoded decode_stored(const ImageFile& image, std::string_view bytes, double scale) {
  const ImageFile found = inspect_image(image.path, bytes);
  if (with_orientation(found, image.orientation).size != image.size) {
    fail_damaged(image.path, "its size has changed since it was checked");
  }
  const Encoding& encoding = found.encoding;
  if (encoding.extra_bands && image.encoding.bands[0] == 0) {
    fail(Failure::refused, "extra-bands", "an image has bands beyond colour and alpha",
         "choose the three to use as red, green and blue, such as --bands 1,2,3",
         {.file = image.path, .excerpt = count_of(encoding.channels, "band")});
  }
  const int reduction = encoding.codec == Codec::jpeg ? jpeg_reduction(image, scale) : 1;
  Decoded decoded = encoding.codec == Codec::jpeg   ? decode_jpeg(bytes, reduction)
                    : encoding.codec == Codec::png  ? decode_png(bytes, PngMode::picture)
                    : encoding.codec == Codec::heic ? decode_heic(bytes)
                    : encoding.extra_bands          ? decode_tiff_bands(bytes, image.encoding.bands)
                                                    : decode_with_opencv(found, bytes);
  if (!decoded.error.empty()) fail_damaged(image.path, decoded.error);
  const Size stored = with_orientation(found, 1).size;
  if (decoded.pixels.size() != cv::Size((stored.width - 1) / reduction + 1, (stored.height - 1) / reduction + 1)) {
    fail_damaged(image.path, "its picture is not the size that its header states");
  }
  if (encoding.extra_bands) decoded.pixels = with_plain_samples(decoded.pixels);
  if (encoding.codec == Codec::tiff && encoding.sample_bytes > 1) decoded.no_data = tiff_no_data(bytes);
  return decoded;
}

std::string read_with_retries(const fs::path& file) {
  for (std::chrono::milliseconds wait{50};; wait *= 4) {
    try {
      return read_file(file);
    } catch (const Error& error) {
      if (wait > std::chrono::seconds(1)) {
        fail(Failure::stopped, "image-unavailable", error.what(),
             "it was readable before: restore the file or its drive, then run the same command again", {.file = file});
      }
    }
    std::this_thread::sleep_for(wait);
  }
}

std::string bytes_as_checked(const ImageFile& image) {
  std::string bytes = read_with_retries(image.path);
  const auto is_as_checked = [&] {
    return image.encoding.checksum == 0 || image.encoding.checksum == std::hash<std::string_view>()(bytes);
  };
  const auto is_so_now = [&] {
    bytes = read_with_retries(image.path);
    return is_as_checked();
  };
  if (!is_as_checked() && !(remake_cached(image.path, is_so_now) && is_so_now())) {
    fail(Failure::refused, "image-changed",
         fmt::format("{} has changed since it was checked, so its labels may not fit it", image.path.string()),
         "put the file back as it was, or start again with the data as it is now", {.file = image.path});
  }
  return bytes;
}

}  // namespace

cv::Mat from_opencv(cv::Mat pixels) {
  pixels = with_plain_samples(pixels);
  if (pixels.channels() == 2) {
    cv::Mat rgba(pixels.size(), CV_MAKETYPE(pixels.depth(), 4));
    cv::mixChannels(pixels, rgba, {0, 0, 0, 1, 0, 2, 1, 3});
    return rgba;
  }
  if (pixels.channels() > 2)
    cv::cvtColor(pixels, pixels, pixels.channels() == 3 ? cv::COLOR_BGR2RGB : cv::COLOR_BGRA2RGBA);
  return pixels;
}

ImageFile with_orientation(ImageFile image, uint8_t orientation) {
  if ((image.orientation > 4) != (orientation > 4)) std::swap(image.size.width, image.size.height);
  image.orientation = orientation;
  return image;
}

ImageFile inspect_image(const fs::path& file, std::string_view bytes) {
  const Codec codec = sniff_codec(bytes);
  if (codec == Codec::jpeg_xl) fail_codec(file, codec);
  const auto header = parse_image_header(bytes);
  if (!header) {
    fail_damaged(file, bytes.empty()                         ? "the file is empty"
                       : bytes.starts_with("version https:") ? "it is a Git LFS pointer: run git lfs pull"
                       : codec == Codec::unknown             ? "it is not an image"
                                                             : "its header is damaged or cut short");
  }
  if (pixel_count(header->size) > most_pixels) {
    fail(Failure::refused, "image-too-large",
         fmt::format("an image is over the limit of {} pixels", format_count(most_pixels)),
         "cut it into tiles, or reduce it", {.file = file, .excerpt = size_text(header->size)});
  }
  return with_orientation({.path = file, .size = header->size, .encoding = header->encoding}, header->orientation);
}

ImageFile inspect_image(const fs::path& file) {
  std::error_code error;
  const auto file_bytes = static_cast<int64_t>(fs::file_size(file, error));
  std::string start(std::clamp<int64_t>(file_bytes, 0, 128 * kibibyte), '\0');
  const bool readable = !error && std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  // Other formats may keep their size or orientation at the end.
  const Codec codec = sniff_codec(start);
  const bool enough = readable && (codec == Codec::unknown ||
                                   ((codec == Codec::jpeg || codec == Codec::png) && parse_image_header(start)));
  if (!enough && file_bytes > most_file_bytes) {
    fail(Failure::refused, "image-too-large",
         fmt::format("an image file is over the limit of {}", format_bytes(most_file_bytes)),
         "cut it into tiles, or reduce it", {.file = file, .excerpt = format_bytes(file_bytes)});
  }
  ImageFile image = inspect_image(file, enough ? start : read_file(file));
  image.encoding.file_bytes = file_bytes;
  return image;
}

bool is_image_name(const fs::path& file) {
  static constexpr std::array suffixes{".jpg", ".jpeg", ".jpe",  ".jfif", ".mpo", ".png", ".webp",
                                       ".bmp", ".gif",  ".tif",  ".tiff", ".pbm", ".pgm", ".ppm",
                                       ".pnm", ".avif", ".heic", ".heif", ".hif", ".jp2", ".jxl"};
  std::string suffix = file.extension();
  for (char& letter : suffix) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::find(suffixes, suffix) != suffixes.end() && !file.filename().native().starts_with('.');
}

ImageFile held_image(cv::Mat picture, fs::path name) {
  const Size size{picture.cols, picture.rows};
  return {.path = std::move(name), .size = size, .held = std::make_shared<const cv::Mat>(std::move(picture))};
}

cv::Mat decode_image(const ImageFile& image, PixelRange range, double scale) {
  if (image.held) return image.held->clone();
  Decoded decoded = decode_stored(image, bytes_as_checked(image), scale);
  return upright(as_rgb(std::move(decoded.pixels), range, decoded.no_data), image.orientation);
}

cv::Mat decode_encoded(const fs::path& name, std::string_view bytes, PixelRange range) {
  const ImageFile image = inspect_image(name, bytes);
  Decoded decoded = decode_stored(image, bytes, 1);
  return upright(as_rgb(std::move(decoded.pixels), range, decoded.no_data), image.orientation);
}

Thumbnail thumbnail_of(const cv::Mat& pixels, uint8_t orientation) {
  constexpr double least_contrast = 4;
  cv::Mat cells;
  cv::resize(pixels, cells, {thumbnail_side, thumbnail_side}, 0, 0, cv::INTER_AREA);
  cells.convertTo(cells, CV_32F);
  if (cells.channels() > 1) cv::cvtColor(cells, cells, cv::COLOR_RGB2GRAY);
  double low = 0;
  double high = 0;
  cv::minMaxLoc(cells, &low, &high);
  Thumbnail thumbnail{};
  if (pixels.depth() == CV_8U && high - low < least_contrast) return thumbnail;
  cv::normalize(upright(cells, orientation), cells, 0, 255, cv::NORM_MINMAX, CV_8U);
  std::copy_n(cells.data, thumbnail.size(), thumbnail.begin());
  return thumbnail;
}

PixelFacts examine_pixels(const ImageFile& image, std::string_view bytes) {
  Decoded decoded = decode_stored(image, bytes, 4.0 * thumbnail_side / std::min(image.size.width, image.size.height));
  PixelFacts facts{.stray_bytes = decoded.stray_bytes};
  const bool deep = decoded.pixels.depth() != CV_8U;
  if (deep) facts.spans = value_spans_of(decoded.pixels, decoded.no_data);
  make_finite(decoded.pixels);
  if (deep) facts.values = {std::numeric_limits<float>::max(), std::numeric_limits<float>::lowest()};
  for (int channel = deep ? 0 : 3; channel < decoded.pixels.channels(); ++channel) {
    cv::Mat plane;
    cv::extractChannel(decoded.pixels, plane, channel);
    double low = 0;
    double high = 0;
    cv::minMaxLoc(plane, &low, &high);
    if (channel == 3) {
      facts.varying_alpha = low < high;
    } else {
      facts.values = {std::min(facts.values.low, static_cast<float>(low)),
                      std::max(facts.values.high, static_cast<float>(high))};
    }
  }
  // A sensor's stuck pixels would be all that its thumbnails show, and make them alike.
  if (const ValueSpan scene = facts.spans.scene; !scene.empty()) {
    cv::Mat samples = decoded.pixels.reshape(1);
    cv::max(samples, scene.low, samples);
    cv::min(samples, scene.high, samples);
  }
  facts.thumbnail = thumbnail_of(decoded.pixels, image.orientation);
  return facts;
}

Decoded decode_values(std::string_view bytes) {
  const Codec codec = sniff_codec(bytes);
  if (codec == Codec::png) return decode_png(bytes, PngMode::values);
  if (codec == Codec::jpeg) return decode_jpeg(bytes, 1);
  if (!parse_image_header(bytes)) return {.error = "it is not a whole image"};
  Decoded decoded = decode_with_opencv({}, bytes);
  make_finite(decoded.pixels);
  if (decoded.pixels.channels() == 4) cv::cvtColor(decoded.pixels, decoded.pixels, cv::COLOR_RGBA2RGB);
  std::vector<cv::Mat> pages;
  const cv::_InputArray buffer(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  if (codec == Codec::tiff && decoded.error.empty() && cv::imdecodemulti(buffer, cv::IMREAD_UNCHANGED, pages, {1, 2}) &&
      !pages.empty())
    decoded.error = "it has more than one page";
  return decoded;
}

int decoding_reduction(const ImageFile& image, double scale) {
  return image.encoding.codec == Codec::jpeg && !image.held ? jpeg_reduction(image, scale) : 1;
}

int64_t decode_bytes(const ImageFile& image, double scale) {
  const Encoding& encoding = image.encoding;
  const int64_t pixels = pixel_count(image.size);
  if (image.held) return 3 * static_cast<int64_t>(image.held->total());
  const int64_t row_buffers = 256 * kibibyte + int64_t{256} * std::max(image.size.width, image.size.height);
  const int64_t turned_copies = image.orientation > 4 ? 2 : 1;
  int64_t held = pixels * (int64_t{3} * std::max<int>(encoding.channels, 4) * encoding.sample_bytes + 3);
  if (encoding.codec == Codec::jpeg) {
    const int64_t reduction = jpeg_reduction(image, scale);
    held = (image.size.width / reduction + 1) * (image.size.height / reduction + 1) * 3 * turned_copies +
           (encoding.progressive ? pixels * 2 * encoding.channels : 0);
  } else if (encoding.codec == Codec::png) {
    const int64_t stored = int64_t{encoding.channels} * encoding.sample_bytes;
    held = pixels * (stored == 3 ? 3 * turned_copies : stored + 4);
  }
  return encoding.file_bytes + row_buffers + held;
}

}  // namespace lanner
