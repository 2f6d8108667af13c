// Lanner's side of launches.py: DATA MODEL BATCH [list]. Prints a step's launches and waits on the simulated device,
// in bf16, or lists the launches.

#include <fmt/format.h>

#include "lanner/dataset/load.h"
#include "lanner/models/weights/weights.h"
#include "lanner/runtime/host.h"
#include "lanner/train/learner.h"
#include "lanner/train/loader.h"
#include "simulated_device.h"

int main(int argc, char** argv) try {
  using namespace lanner;
  simulated::install();
  prepare_host(2);
  const Dataset dataset = load_dataset(argv[1], {}, {});
  const ModelSpec& spec = spec_called(argv[2], {});
  const int batch = std::stoi(argv[3]);
  const Recipe recipe{.model = {.name = spec.name,
                                .classes = dataset.classes,
                                .norm = spec.recipe.pretrained_norm,
                                .size = spec.size.with_sides({64, 64}),
                                .norm_group = std::min(spec.recipe.norm_group, batch),
                                .task = spec.task},
                      .optimizer = OptimizerKind::sgd,
                      .batch = batch,
                      .spec = &spec};
  const Plan plan{.device = "sim:0", .micro_batch = batch, .execution = {.precision = Precision::bf16}};
  Learner learner(recipe, Device(plan.device), Kernels::tuned);
  load_starting_weights(learner.parameters(), recipe.model, {}, 0, {});
  const ImageSource source(dataset.find_split("train")->images, recipe);
  const auto loader = training_loader(source, learner.model(), 0, plan);
  simulated::synchronisations = 0;
  const auto launches = simulated::launches_in([&] {
    learner.begin_step();
    for_each_micro_batch(*loader, batch, batch, [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    learner.update(learner.end_step(), 0, 1);
  });
  if (argc > 4) {
    for (const auto& [name, shapes] : launches) fmt::print("{} {}\n", name, shapes);
    return 0;
  }
  fmt::print("[{}, {}]\n", launches.size(), simulated::synchronisations.load());
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
