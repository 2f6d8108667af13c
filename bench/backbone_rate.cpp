// The seconds of DINOv2-S's forward pass on one picture, in each of its forms, beside its floor: WIDTH HEIGHT in
// tokens. See backbone.py.

#include <ATen/core/grad_mode.h>
#include <ATen/ops/ones.h>
#include <fmt/format.h>

#include "lanner/base/stopwatch.h"
#include "lanner/kernels/transformer.h"
#include "lanner/machine/probe.h"
#include "lanner/models/backbones/dinov2.h"
#include "lanner/runtime/host.h"
#include "product_rate.h"

namespace lanner {
namespace {

void measure(int columns, int rows) {
  constexpr int stride = FrozenEncoder::stride;
  const at::NoGradGuard no_gradient;
  Parameters store;
  const Dinov2 backbone(store, {stride});
  store.allocate(at::kCPU, Kernels::tuned);
  for (const Parameter& parameter : store.all()) Parameters::initialise(parameter, 0);
  const ImageBatch images{at::ones({1, rows * stride, columns * stride, 3}, at::kByte),
                          upload<float>({1.0F * columns * stride, 1.0F * rows * stride}, at::kCPU, {1, 2})};
  const auto seconds = [&](Kernels kernels, bool int8) {
    const Stopwatch watch;
    backbone.final_norm(backbone.through(backbone.embed(images, {kernels}), 0, Dinov2::depth, {kernels}, int8));
    return watch.seconds();
  };
  const double tokens = columns * rows + 1;
  const double flops = tokens * Dinov2::width * (Dinov2::depth * (24 * Dinov2::width + 4 * tokens) + 2 * 3 * 14 * 14);
  Json json;
  for (int round = 0; round < 6; ++round) {
    Json times{{"floor", flops / product_rate()},
               {"tuned", seconds(Kernels::tuned, false)},
               {"reference", seconds(Kernels::reference, false)}};
    if (kernels::has_byte_products()) times["int8"] = seconds(Kernels::tuned, true);
    if (round > 0) json.push_back(times);
  }
  fmt::print("{}\n", json_text(json, -1));
}

}  // namespace
}  // namespace lanner

int main(int /*argc*/, char** argv) try {
  lanner::prepare_host(lanner::available_cpus());
  lanner::measure(std::stoi(argv[1]), std::stoi(argv[2]));
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
