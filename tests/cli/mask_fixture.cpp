// usage: mask_fixture < CASES
// Reads a JSON list of {size: [height, width], polygons}, and prints each one's RLE twice: filled as a results file's
// polygons are, and as a dataset's, which are kept in single precision.

#include <iostream>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

using namespace lanner;

int main() {
  Json filled = Json::array();
  for (const Json& one : Json::parse(std::cin)) {
    const Size size{one["size"][1], one["size"][0]};
    filled.push_back({rle_json(coco_fill(one["polygons"].get<std::vector<std::vector<double>>>(), size)),
                      rle_json(coco_fill(Mask(one["polygons"].get<Polygons>()), size))});
  }
  std::cout << filled;
}
