#include "lanner/api/demo.h"

#include "lanner/dataset/load.h"
#include "lanner/dataset/shapes.h"

namespace lanner {

PredictReport demo(const fs::path& folder, const Resources& resources, const Observer& observer, TrainReport& report) {
  const TrainOptions options{.data = folder / "data",
                             .out = folder / "run",
                             .recipe = {.model = default_spec(true, Task::boxes).name,
                                        .weights = "none",
                                        .size = SizeRule{128, 128},
                                        .batch = 4,
                                        .length = Span{300}},
                             .resources = resources,
                             .eval_every = Span{100}};
  write_shapes_dataset(options.data, {.train_images = 400, .val_images = 40, .size = {256, 256}});
  train(options, observer, report);

  const Dataset dataset = load_dataset(options.data, {}, {});
  PredictOptions drawing{.model = options.out, .out = folder / "predictions", .resources = resources};
  for (const LabelledImage& image : dataset.find_split("val")->images) drawing.inputs.push_back(image.file.path);
  return predict(drawing, observer);
}

}  // namespace lanner
