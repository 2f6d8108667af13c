#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/geometry/box.h"

namespace lanner {

enum class Sizing : uint8_t {
  shared,     ///< sides are rounded, and images share a few canvases
  rounded,    ///< as other trainers do it: each image is padded only to the next multiple
  truncated,  ///< the same, with sides rounded down
};

/// How an image comes to fill its canvas.
enum class Resize : uint8_t {
  fit,      ///< at the largest scale that keeps each side within its limit, with padding to the right and below
  stretch,  ///< to the long side in width and the short side in height, whatever its proportions
};

/// How large the network sees an image. Users choose the sides, and the model's family the rest.
struct SizeRule {
  int short_side = 0;
  int long_side = 0;
  Sizing sizing = Sizing::shared;  ///< never stored
  Resize resize = Resize::fit;
  int multiple = 32;  ///< of each side of a canvas

  static constexpr int smallest_side = 32;
  static constexpr int largest_side = 8192;

  SizeRule with_sides(SizeRule other) const { return {other.short_side, other.long_side, sizing, resize, multiple}; }
  int rounded_up(int side) const { return (side + multiple - 1) / multiple * multiple; }
  bool operator==(const SizeRule&) const = default;
};

/// "640" is a long side; "800x1333" is a short side and a cap on the long one.
std::optional<SizeRule> parse_size_rule(std::string_view text);
std::string to_string(SizeRule rule);

Size resized(Size image, SizeRule rule);

/// The padded size on which the network sees this image: the smallest of a few shapes that holds it.
/// It depends on no other image, so a batch can be split in any way.
Size canvas_for(Size image, SizeRule rule);

/// Those few shapes, smallest first. An image takes the first that holds it.
std::vector<Size> shared_canvases(SizeRule rule);

}  // namespace lanner
