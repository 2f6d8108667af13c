// One warm step's time by operation, beside its floor: DATA MODEL SIZE BATCH. See step_profile.py.

#include <ATen/record_function.h>
#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/dataset/load.h"
#include "lanner/machine/probe.h"
#include "lanner/runtime/host.h"
#include "lanner/train/learner.h"
#include "lanner/train/loader.h"
#include "product_rate.h"

namespace lanner {
namespace {

struct Cost {
  double seconds = 0;
  double flops = 0;
};

struct Frame {
  std::string name;
  Stopwatch watch;
  double inner_seconds = 0;
};

std::map<std::string, Cost> costs;
std::vector<Frame> frames;

/// What an ATen operator calls counts as that operator. A convolution's kernel gives its FLOPs as its argument.
std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& call) {
  const std::string name = frames.back().name.starts_with("aten::") ? frames.back().name : call.name();
  if (name.starts_with("kernel::")) costs[name].flops += call.inputs()[0].toDouble();
  frames.push_back({name});
  return nullptr;
}

void on_end(const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
  const double seconds = frames.back().watch.seconds();
  costs[frames.back().name].seconds += seconds - frames.back().inner_seconds;
  frames.pop_back();
  frames.back().inner_seconds += seconds;
}

void profile(const Dataset& dataset, const ModelSpec& spec, SizeRule size, int batch) {
  const Recipe recipe{.model = {.classes = dataset.classes,
                                .norm = spec.recipe.pretrained_norm,
                                .size = spec.size.with_sides(size),
                                .norm_group = std::min(batch, spec.recipe.norm_group)},
                      .optimizer = spec.recipe.foreign_optimizer,
                      .batch = batch,
                      .spec = &spec};
  Learner learner(recipe, at::kCPU, Kernels::tuned);
  load_starting_weights(learner.parameters(), recipe.model, {}, 0, {});
  const ImageSource source(dataset.find_split("train")->images, recipe);
  const auto loader = training_loader(source, learner.model(), 0, {.workers = 0});
  const auto step = [&] {
    learner.begin_step();
    for_each_micro_batch(*loader, batch, batch, [&](auto samples) { learner.accumulate(samples, {}); }, {});
    learner.update(learner.end_step(), 0, 1);
  };
  step();
  const double rate = product_rate();
  frames = {{"loading, sampling and the rest"}};
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end).needsInputs(true));
  step();
  at::removeCallback(handle);
  const double seconds = frames[0].watch.seconds();
  costs[frames[0].name].seconds = seconds - frames[0].inner_seconds;
  Json json{{"seconds", seconds}, {"rate", rate}};
  for (const auto& [name, cost] : costs) json["operations"][name] = {cost.seconds, cost.flops / rate};
  fmt::print("{}\n", json_text(json));
}

}  // namespace
}  // namespace lanner

int main(int /*argc*/, char** argv) try {
  using namespace lanner;
  prepare_host(available_cpus());
  profile(load_dataset(argv[1], {}, {}), spec_called(argv[2], {}), parse_size_rule(argv[3]).value(),
          std::stoi(argv[4]));
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
