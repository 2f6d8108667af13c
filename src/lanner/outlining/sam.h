#pragma once

#include "lanner/archive/download.h"
#include "lanner/outlining/hiera.h"
#include "lanner/outlining/mask_decoder.h"

namespace lanner {

/// Meta's, under Apache-2.0. It is the video model's, of which images need a part.
constexpr PublishedFile sam_file{.name = "model.safetensors",
                                 .sha256 = "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
                                 .repository = "facebook/sam2.1-hiera-tiny",
                                 .revision = "de431c4043854a71d8101e17995dfe596bf101a5"};

/// SAM 2.1 tiny for images, with its tensors under the names that the published file has.
class Sam {
 public:
  explicit Sam(Parameters& store);

  /// pixels: uint8 RGB [H, W, 3] on the model's device, with sides that are multiples of 32.
  PictureFeatures encode(const Tensor& pixels, const Execution& execution) const;

  /// The prompt has at least one point.
  MaskCandidates decode(const PictureFeatures& picture, std::span<const PromptPoint> prompt,
                        const Execution& execution) const {
    return decoder_(picture, prompt, execution);
  }

 private:
  Hiera backbone_;
  std::array<Layer, 4> neck_;       ///< from the finest map up
  std::array<Layer, 2> narrowing_;  ///< of the two finest
  const Parameter* no_memory_;
  MaskDecoder decoder_;
};

}  // namespace lanner
