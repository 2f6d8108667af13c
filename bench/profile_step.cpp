// A warm step's time by operation, beside its floor: DATA MODEL SIZE BATCH. With a batch of 0, that of predicting one
// image instead. See step_profile.py.

#include <ATen/record_function.h>
#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/dataset/load.h"
#include "lanner/machine/probe.h"
#include "lanner/ops/deployed_weights.h"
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

/// The mean over as many calls as take about a second.
void profile(const std::function<void()>& work) {
  work();
  const double rate = product_rate();
  const auto repeated = [&] {
    int calls = 0;
    for (const Stopwatch watch; watch.seconds() < 1; ++calls) work();
    return calls;
  };
  const Stopwatch unwatched;
  const double plain_seconds = 1.0 / repeated() * unwatched.seconds();
  frames = {{"loading, sampling and the rest"}};
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end).needsInputs(true));
  const int calls = repeated();
  at::removeCallback(handle);
  costs[frames[0].name].seconds = frames[0].watch.seconds() - frames[0].inner_seconds;
  Json json{{"seconds", plain_seconds}, {"rate", rate}};
  for (const auto& [name, cost] : costs) json["operations"][name] = {cost.seconds / calls, cost.flops / rate / calls};
  fmt::print("{}\n", json_text(json));
}

void profile(const Dataset& dataset, const ModelSpec& spec, SizeRule size, int batch) {
  const Recipe recipe{.model = {.classes = dataset.classes,
                                .norm = spec.recipe.pretrained_norm,
                                .size = spec.size.with_sides(size),
                                .norm_group = std::min(batch, spec.recipe.norm_group)},
                      .optimizer = spec.pupil ? spec.recipe.optimizer : spec.recipe.foreign_optimizer,
                      .batch = std::max(batch, 1),
                      .spec = &spec};
  const Job job{.recipe = recipe, .dataset = &dataset};
  Learner learner(job.recipe, at::kCPU, Kernels::tuned);
  load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
  const auto source = sample_source(job);
  if (batch == 0) {
    const std::vector<const ImageFile*> files = files_of(job.training());
    const Sample sample = source->validation_loader(files, {.workers = 0})->next();
    return DeployedWeights(learner.parameters().values()).use_in([&] {
      profile([&] { learner.model().detect(upload_images({&sample, 1}, at::kCPU), {}); });
    });
  }
  // A model that is taught steps on the same samples each time, with a stand-in for its teacher's features.
  const auto loader = training_loader(*source, learner.model(), 0, {.workers = 0});
  std::vector<Sample> taught;
  while (spec.pupil && std::ssize(taught) < batch) {
    Sample& sample = taught.emplace_back(loader->next());
    const Size cells{sample.placement.canvas.width / FrozenEncoder::stride,
                     sample.placement.canvas.height / FrozenEncoder::stride};
    sample.features = cv::Mat::zeros(cells.height, cells.width * static_cast<int>(spec.pupil->channels), CV_16U);
  }
  profile([&] {
    learner.begin_step();
    const auto accumulate = [&](std::span<const Sample> samples) { learner.accumulate(samples, {}); };
    taught.empty() ? for_each_micro_batch(*loader, batch, batch, accumulate, {}) : accumulate(taught);
    learner.update(learner.end_step(), 0, 1);
  });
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
