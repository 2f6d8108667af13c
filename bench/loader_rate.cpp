// Lanner's side of loader.py: DATA COUNT. Prints the seconds for each image.

#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/dataset/load.h"
#include "lanner/models/catalog.h"
#include "lanner/runtime/host.h"
#include "lanner/train/loader.h"

int main(int /*argc*/, char** argv) try {
  using namespace lanner;
  prepare_host(1);
  const Dataset dataset = load_dataset(argv[1], {}, {});
  // The R-CNNs' loader also matches anchors, which torchvision does in its model. YOLOv6's leaves that to the step too.
  const Recipe recipe{.model = {.classes = dataset.classes, .size = {800, 1333}},
                      .batch = 2,
                      .augmentations = {.flip = true, .scale = true},
                      .spec = find_spec("yolov6-n")};
  const auto model = recipe.spec->build(recipe.model);
  const int count = std::stoi(argv[2]);
  const Stopwatch watch;
  const auto loader = training_loader(dataset.find_split("train")->images, recipe, *model, 0, {.workers = 0});
  for (int i = 0; i < count; ++i) loader->next();
  fmt::print("{}\n", watch.seconds() / count);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
