#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lanner/base/json.h"
#include "lanner/geometry/affine.h"
#include "lanner/geometry/instance.h"

namespace lanner {

/// Foreground pixels [begin, end), numbered column by column.
struct PixelSpan {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The union of spans, which may overlap and come in any order.
Rle rle_from_spans(std::vector<PixelSpan> spans, Size size);
std::vector<PixelSpan> rle_spans(const Rle& rle);

/// Whether the runs add up to exactly width x height.
bool rle_is_whole(const Rle& rle);
int64_t rle_area(const Rle& rle);
/// The pixels that two masks of one size share.
int64_t rle_intersection(const Rle& a, const Rle& b);
/// The mean column and row of the foreground, which must not be empty.
Point rle_centroid(const Rle& rle);
/// The smallest box around the foreground; an empty box where there is none.
Box rle_bounds(const Rle& rle);

/// The mask with its top left corner at (x, y) in an image of `size`, which must hold its foreground.
Rle rle_placed(const Rle& rle, int x, int y, Size size);
Rle rle_union(const Rle& a, const Rle& b);

/// Reads COCO's compressed `counts` string. Nothing where the text is not one.
std::optional<std::vector<uint32_t>> parse_rle_counts(std::string_view text);
std::string format_rle_counts(const std::vector<uint32_t>& runs);

/// Any mask as runs over an image of `size`. An Rle must have that size already.
Rle to_rle(const Mask& mask, Size size);

/// COCO's compressed form: {size: [height, width], counts}.
Json rle_json(const Rle& rle);

}  // namespace lanner
