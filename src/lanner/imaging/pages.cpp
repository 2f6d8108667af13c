#include "lanner/imaging/pages.h"

#include <avif/avif.h>
#include <fmt/format.h>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <webp/demux.h>

#include "lanner/base/diagnostic.h"

namespace lanner {
namespace {

std::vector<Page> webp_pages(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data), WebPDemuxDelete);
  std::vector<Page> pages;
  WebPIterator frame;
  if (!file || WebPDemuxGetFrame(file.get(), 1, &frame) == 0) return pages;
  double seconds = 0;
  for (bool has_frame = true; has_frame; has_frame = WebPDemuxNextFrame(&frame) != 0) {
    pages.push_back({frame.frame_num - 1, seconds});
    seconds += frame.duration > 0 ? frame.duration / 1000.0 : 1 / pages_a_second;
  }
  WebPDemuxReleaseIterator(&frame);
  return pages;
}

/// Null if the file is damaged.
std::shared_ptr<avifDecoder> open_avif(std::string_view bytes) {
  const std::shared_ptr<avifDecoder> decoder(avifDecoderCreate(), avifDecoderDestroy);
  decoder->strictFlags = AVIF_STRICT_DISABLED;
  const bool is_open = avifDecoderSetIOMemory(decoder.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                              bytes.size()) == AVIF_RESULT_OK &&
                       avifDecoderParse(decoder.get()) == AVIF_RESULT_OK;
  return is_open ? decoder : nullptr;
}

std::vector<Page> avif_pages(std::string_view bytes) {
  const auto decoder = open_avif(bytes);
  std::vector<Page> pages;
  avifImageTiming timing{};
  for (int i = 0; decoder && i < decoder->imageCount; ++i) {
    if (avifDecoderNthImageTiming(decoder.get(), i, &timing) == AVIF_RESULT_OK) pages.push_back({i, timing.pts});
  }
  return pages;
}

using SamplesOf = std::function<cv::Mat(int)>;

SamplesOf avif_samples(std::string_view bytes) {
  return [decoder = open_avif(bytes)](int index) {
    if (!decoder || avifDecoderNthImage(decoder.get(), index) != AVIF_RESULT_OK) return cv::Mat();
    const cv::Mat samples(static_cast<int>(decoder->image->height), static_cast<int>(decoder->image->width), CV_8UC4);
    avifRGBImage rgba;
    avifRGBImageSetDefaults(&rgba, decoder->image);
    rgba.depth = 8;
    rgba.pixels = samples.data;
    rgba.rowBytes = samples.step;
    return avifImageYUVToRGB(decoder->image, &rgba) == AVIF_RESULT_OK ? samples : cv::Mat();
  };
}

/// Each frame is painted over those before it, so none can be passed over.
SamplesOf webp_samples(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::shared_ptr<WebPAnimDecoder> decoder(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  return [decoder, next = 0](int index) mutable {
    WebPAnimInfo facts;
    if (WebPAnimDecoderGetInfo(decoder.get(), &facts) == 0) return cv::Mat();
    uint8_t* rgba = nullptr;
    for (int milliseconds = 0; next <= index; ++next) {
      if (WebPAnimDecoderGetNext(decoder.get(), &rgba, &milliseconds) == 0) return cv::Mat();
    }
    return cv::Mat(static_cast<int>(facts.canvas_height), static_cast<int>(facts.canvas_width), CV_8UC4, rgba).clone();
  };
}

SamplesOf tiff_samples(const fs::path& file) {
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  return [file, pages = std::shared_ptr<cv::ImageCollection>()](int index) mutable {
    try {
      if (!pages) pages = std::make_shared<cv::ImageCollection>(file.string(), cv::IMREAD_UNCHANGED);
      const cv::Mat samples = pages->at(index);
      pages->releaseCache(index);
      return samples.empty() ? samples : from_opencv(samples);
    } catch (const cv::Exception&) {
      return cv::Mat();
    }
  };
}

}  // namespace

std::vector<Page> pages_in(const fs::path& file) {
  const MappedFile mapped(file);
  const Codec codec = sniff_codec(mapped.bytes());
  if (codec == Codec::webp) return webp_pages(mapped.bytes());
  if (codec == Codec::avif) return avif_pages(mapped.bytes());
  std::vector<Page> pages;
  for (const int index : codec == Codec::tiff ? tiff_pages(mapped.bytes()) : std::vector<int>())
    pages.push_back({index, static_cast<double>(pages.size()) / pages_a_second});
  return pages;
}

PageDecoder::PageDecoder(const fs::path& file) : file_(file), mapped_(file) {
  const std::string_view bytes = mapped_.bytes();
  const ImageFile first = inspect_image(file, bytes);  // which refuses a size past the limit
  const Codec codec = first.encoding.codec;
  samples_of_ = codec == Codec::webp   ? webp_samples(bytes)
                : codec == Codec::avif ? avif_samples(bytes)
                                       : tiff_samples(file);
}

cv::Mat PageDecoder::decode(const Page& page, PixelRange range) const {
  if (const cv::Mat samples = samples_of_(page.index); !samples.empty()) return as_rgb(samples, range);
  fail(Failure::refused, "damaged-image", fmt::format("cannot decode picture {} of {}", page.index + 1, file_.string()),
       "copy the file again from its source, or save its pictures as files of their own", {.file = file_});
}

}  // namespace lanner
