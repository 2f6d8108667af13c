#include "lanner/outlining/mask_choice.h"

#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"

namespace lanner {

Rle chosen_mask(const MaskCandidates& candidates, const Prompt& prompt, const Box& frame, Size image) {
  const Tensor qualities = download(candidates.qualities);
  const auto others = values_of<float>(qualities).subspan(1);
  const bool is_ambiguous = !prompt.box && prompt.clicks.size() == 1;
  const Tensor logits =
      download(candidates.logits[is_ambiguous ? 1 + (std::ranges::max_element(others) - others.begin()) : 0]);
  const auto above = [&](double level) {
    const Tensor map = logits + (0.5 - level);  // `paste` cuts at a half
    return paste(values_of<float>(map), {static_cast<int>(map.size(1)), static_cast<int>(map.size(0))}, frame, image,
                 prompt.box);
  };
  if (!prompt.box || !prompt.clicks.empty()) return above(0);

  // A box says that its object reaches all four sides. So what is in doubt counts, and more of it until the mask does.
  constexpr float enough_of_the_box = 0.9F;
  const float wanted = enough_of_the_box * intersection_area(*prompt.box, frame);
  Rle mask = above(-1);
  for (int halves = 3; halves <= 8 && rle_bounds(mask).area() < wanted; ++halves) mask = above(-0.5 * halves);
  return mask;
}

}  // namespace lanner
