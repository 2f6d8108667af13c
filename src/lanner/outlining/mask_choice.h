#pragma once

#include "lanner/outlining/mask_decoder.h"
#include "lanner/outlining/outliner.h"

namespace lanner {

/// The one mask that the candidates come to, in an image whose part `frame` they cover.
Rle chosen_mask(const MaskCandidates& candidates, const Prompt& prompt, const Box& frame, Size image);

}  // namespace lanner
