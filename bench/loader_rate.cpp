// Lanner's side of loader.py: DATA COUNT [MODEL SIZE CACHE_BYTES]. Prints the seconds for each image.

#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/dataset/load.h"
#include "lanner/imaging/picture_cache.h"
#include "lanner/models/catalog.h"
#include "lanner/runtime/host.h"
#include "lanner/train/loader.h"

int main(int argc, char** argv) try {
  using namespace lanner;
  prepare_host(1);
  const Dataset dataset = load_dataset(argv[1], {}, {});
  // The R-CNNs' loader also matches anchors, which torchvision does in its model. YOLOv6's leaves that to the step too.
  const ModelDescription description{.classes = dataset.classes,
                                     .size = parse_size_rule(argc > 3 ? argv[4] : "800x1333").value()};
  const Recipe recipe{.model = description,
                      .batch = 2,
                      .augmentations = {.flip = true, .scale = true},
                      .spec = find_spec(argc > 3 ? argv[3] : "yolov6-n")};
  const auto model = recipe.spec->build(recipe.model);
  const int count = std::stoi(argv[2]);
  const ImageSource source(dataset.find_split("train")->images, recipe, argc > 3 ? std::stoll(argv[5]) : 0);
  const auto seconds_for_all = [&] {
    const Stopwatch watch;
    const auto loader = training_loader(source, *model, 0, {.workers = 0});
    for (int i = 0; i < count; ++i) loader->next();
    return watch.seconds();
  };
  if (argc > 3) seconds_for_all();  // which fills the cache
  fmt::print("{}\n", seconds_for_all() / count);
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
