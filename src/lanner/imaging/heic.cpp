#include <libheif/heif.h>

#include <memory>

#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

/// A file's main picture. libheif turns and crops it as the file says, so its EXIF orientation must not be applied.
class HeicFile {
 public:
  explicit HeicFile(std::string_view bytes) {
    [[maybe_unused]] static const heif_error started = heif_init(nullptr);
    context_.reset(heif_context_alloc());
    heif_context_set_max_decoding_threads(context_.get(), 0);
    heif_image_handle* own = nullptr;
    if (heif_context_read_from_memory_without_copy(context_.get(), bytes.data(), bytes.size(), nullptr).code ==
        heif_error_Ok)
      heif_context_get_primary_image_handle(context_.get(), &own);
    handle_.reset(own);
  }

  /// Null if the file is damaged.
  const heif_image_handle* picture() const { return handle_.get(); }

 private:
  std::unique_ptr<heif_context, void (*)(heif_context*)> context_{nullptr, heif_context_free};
  std::unique_ptr<heif_image_handle, void (*)(const heif_image_handle*)> handle_{nullptr, heif_image_handle_release};
};

}  // namespace

void read_heic_header(std::string_view bytes, ImageHeader& header) {
  const HeicFile file(bytes);
  if (file.picture() == nullptr) return;
  header.size = {heif_image_handle_get_width(file.picture()), heif_image_handle_get_height(file.picture())};
  header.encoding.channels = heif_image_handle_has_alpha_channel(file.picture()) != 0 ? 4 : 3;
}

Decoded decode_heic(std::string_view bytes) {
  const HeicFile file(bytes);
  if (file.picture() == nullptr) return {.error = "its header is damaged or cut short"};
  const bool with_alpha = heif_image_handle_has_alpha_channel(file.picture()) != 0;
  const std::unique_ptr<heif_decoding_options, void (*)(heif_decoding_options*)> options(heif_decoding_options_alloc(),
                                                                                         heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  heif_image* own = nullptr;
  const heif_error error =
      heif_decode_image(file.picture(), &own, heif_colorspace_RGB,
                        with_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, options.get());
  const std::unique_ptr<heif_image, void (*)(const heif_image*)> image(own, heif_image_release);
  if (error.code != heif_error_Ok) return {.error = error.message};
  int stride = 0;
  uint8_t* rows = heif_image_get_plane(own, heif_channel_interleaved, &stride);
  return {.pixels =
              cv::Mat(heif_image_get_height(own, heif_channel_interleaved),
                      heif_image_get_width(own, heif_channel_interleaved), with_alpha ? CV_8UC4 : CV_8UC3, rows, stride)
                  .clone()};
}

}  // namespace lanner
