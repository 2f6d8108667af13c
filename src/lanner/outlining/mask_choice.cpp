#include "lanner/outlining/mask_choice.h"

#include "lanner/geometry/resample.h"

namespace lanner {

Rle chosen_mask(const MaskCandidates& candidates, const Prompt& prompt, const Box& frame, Size image) {
  const Tensor qualities = download(candidates.qualities);
  const auto others = values_of<float>(qualities).subspan(1);
  const bool is_ambiguous = !prompt.box && prompt.clicks.size() == 1;
  const int64_t chosen = is_ambiguous ? 1 + (std::ranges::max_element(others) - others.begin()) : 0;
  // Logits are interpolated, and `paste` cuts at a half.
  const Tensor map = download(candidates.logits[chosen] + 0.5);
  return paste(values_of<float>(map), {static_cast<int>(map.size(1)), static_cast<int>(map.size(0))}, frame, image,
               prompt.box);
}

}  // namespace lanner
