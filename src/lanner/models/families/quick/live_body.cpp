#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/models/backbones/dinov2.h"
#include "lanner/models/backbones/mobilenet.h"
#include "lanner/models/families/quick/body.h"
#include "lanner/models/layers/loss_parts.h"

namespace lanner::quick {
namespace {

class LiveBody final : public Body {
 public:
  LiveBody(Parameters& store, int64_t width, bool with_fine_map) : backbone_(store, with_fine_map ? 4 : 8) {
    int64_t taught = width;
    for (const FeatureLevel& level : backbone_.levels()) {
      const int64_t out = level.stride == 4 ? fine_width : level.stride == 8 ? width / 2 : width;
      laterals_.push_back(head_unit(store, fmt::format("lateral_{}", level.stride), level.channels, out, 1));
      if (level.stride >= 16) taught += level.channels;
    }
    pupil_ = add_layer(store, "pupil", {Dinov2::width, taught, 1, 1});
    store.mark_optional("head.lateral_4", "mask head");
  }

  HeadInputs operator()(const ImageBatch& images, std::span<const QuickTargets* const> /*targets*/,
                        const Execution& execution, Pass pass) const override {
    std::vector<Tensor> stages = backbone_.features(images, execution, pass.norm_group);
    const size_t first = stages.size() - 3;
    const auto lateral = [&](size_t level) { return laterals_[level](stages[level], level < first, pass); };
    return {first > 0 ? lateral(0) : Tensor(),
            lateral(first),
            lateral(first + 1),
            lateral(first + 2),
            {stages[first + 1], stages[first + 2]}};
  }

  bool is_taught() const override { return true; }

  Tensor unlikeness(const HeadInputs& own, const Tensor& middle, const Tensor& features,
                    Kernels kernels) const override {
    const Tensor all = at::cat({own.stages[0], doubled(own.stages[1], middle), middle}, 1);
    const Tensor guesses = conv2d(all, pupil_.plain(), 1, kernels).movedim(1, -1).to(at::kFloat);
    return cosine_gaps(guesses, features.to(at::kFloat)).flatten(1);
  }

  PixelScaling pixel_scaling() const override { return backbone_.scaling(); }

 private:
  MobileNet backbone_;
  std::vector<BatchNormConv> laterals_;
  Layer pupil_;  ///< guesses the teacher's features, in training only
};

}  // namespace

std::unique_ptr<Body> live_body(Parameters& store, int64_t width, bool with_fine_map) {
  return std::make_unique<LiveBody>(store, width, with_fine_map);
}

}  // namespace lanner::quick
