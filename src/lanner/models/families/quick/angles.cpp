#include "lanner/models/families/quick/angles.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>

#include <numbers>

#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/sampling.h"

namespace lanner::quick {
namespace {

Tensor direction_of(const Tensor& radians) { return at::cat({radians.cos(), radians.sin()}, -1); }

}  // namespace

Tensor as_oriented(const Tensor& boxes) {
  const auto parts = boxes.split(2, -1);
  return at::cat({(parts[0] + parts[1]) / 2, parts[1] - parts[0], parts[2]}, -1);
}

Tensor as_turned_corners(const Tensor& oriented) {
  const auto parts = oriented.split(2, -1);
  return at::cat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2, parts[2]}, -1);
}

Tensor codes_of(const Tensor& boxes) {
  const auto parts = as_oriented(boxes).split(1, -1);
  const auto log_of = [](const Tensor& side) { return side.clamp_min(0.01).log2() * std::numbers::ln2; };
  return at::cat({direction_of(parts[4] * 4), direction_of(parts[4] * 2) * (log_of(parts[2]) - log_of(parts[3]))}, -1);
}

Tensor decoded(const Tensor& centres, const Tensor& sizes, const Tensor& codes) {
  constexpr double longest = 6;  // the logarithm of the sides' ratio
  const auto parts = codes.split(2, -1);
  Tensor radians;
  {
    // The longer a box is, the more its long side has to say.
    const at::NoGradGuard no_gradient;
    const auto stretch = parts[1].split(1, -1);
    radians =
        angle_of(parts[0] + at::cat({stretch[0].square() - stretch[1].square(), stretch[0] * stretch[1] * 2}, -1)) / 4;
  }
  const Tensor half = (parts[1] * direction_of(radians * 2)).sum(-1, true).clamp(-longest, longest) / 2;
  return as_turned_corners(at::cat({centres, sizes * at::cat({half, half.neg()}, -1).exp(), radians}, -1));
}

std::pair<Tensor, Tensor> turned_overlaps_of(const Tensor& found, const Tensor& wanted) {
  constexpr double quarter_turn = std::numbers::pi / 2;
  const auto own = as_oriented(found).split(2, 1), theirs = as_oriented(wanted).split(2, 1);
  const Tensor turns = ((own[2].detach() - theirs[2]) / quarter_turn + 0.5).floor();
  const Tensor radians = theirs[2] + turns * quarter_turn;
  const auto sides = theirs[1].split(1, 1);
  const Tensor halves = theirs[1].lerp(at::cat({sides[1], sides[0]}, 1), turns.remainder(2)) / 2;
  const Tensor centres = turned_by(own[0] - theirs[0], radians.neg());
  const auto [overlaps, misfits] =
      overlaps_of(at::cat({centres - own[1] / 2, centres + own[1] / 2}, 1), at::cat({halves.neg(), halves}, 1));
  const Tensor slenderness = (sides[0] / sides[1] + sides[1] / sides[0]) / 2;
  const Tensor kept = ((own[2] - radians).abs() * slenderness + 1).reciprocal().squeeze(1);
  return {overlaps * kept, misfits + 1 - kept};
}

Tensor pooled_turned(const Tensor& map, int level, const Tensor& parts, const Tensor& boxes, int64_t bins,
                     const Execution& execution) {
  const Device device = map.device();
  const int64_t images = boxes.size(0);
  std::vector<float> across, down;
  for (int64_t row = 0; row < bins; ++row) {
    for (int64_t column = 0; column < bins; ++column) {
      across.push_back((static_cast<float>(column) + 0.5F) / static_cast<float>(bins));
      down.push_back((static_cast<float>(row) + 0.5F) / static_cast<float>(bins));
    }
  }
  const auto frame = as_oriented(boxes).unsqueeze(3).split(1, 2);  // each [N, R, 1, 1]
  const auto corners = parts.reshape({images, boxes.size(1), -1, 4}).split(1, 3);
  const Tensor x = (corners[0] - frame[0]) + (corners[2] - corners[0]) * upload(across, device);
  const Tensor y = (corners[1] - frame[1]) + (corners[3] - corners[1]) * upload(down, device);
  const Tensor cosine = frame[4].cos(), sine = frame[4].sin();
  const auto share_of = [&](const Tensor& pixels, int64_t cells) {
    return pixels.view({images, -1, 1}) / (cells << level);
  };
  const Tensor places = at::cat({share_of(frame[0] + x * cosine - y * sine, map.size(3)),
                                 share_of(frame[1] + x * sine + y * cosine, map.size(2))},
                                2);
  return sample_map(map.movedim(1, -1), places.view({images, -1, 1, 1, 2}),
                    at::ones({images, places.size(1), 1, 1}, places.options()), execution)
      .view({-1, bins, bins, map.size(1)})
      .to(map.scalar_type())
      .movedim(-1, 1);
}

}  // namespace lanner::quick
