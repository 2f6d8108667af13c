#pragma once

#include <span>

#include "lanner/base/observer.h"
#include "lanner/dataset/load_options.h"
#include "lanner/imaging/decode.h"

namespace lanner {

struct DecodedImage {
  ImageFile file;  ///< the caller gives the path
  PixelFacts facts;
  uint64_t content_hash = 0;
  std::optional<Diagnostic> fault;
};

/// Decodes every image in parallel, within the options' memory, or with `headers_only` just reads their sizes.
void decode_all(std::span<DecodedImage> images, const fs::path& dataset, bool headers_only, const LoadOptions& options,
                const Observer& observer);

}  // namespace lanner
