#include "lanner/geometry/rle_json.h"

#include "lanner/geometry/rle.h"

namespace lanner {

Json rle_json(const Rle& rle) {
  return {{"size", {rle.size.height, rle.size.width}}, {"counts", format_rle_counts(rle.runs)}};
}

}  // namespace lanner
