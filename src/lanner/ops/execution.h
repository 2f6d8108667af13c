#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lanner {

enum class Kernels : uint8_t {
  tuned,      ///< Lanner's own where it has one for the device, else ATen
  reference,  ///< plain ATen everywhere
};

/// Which activations are computed again in the backward pass instead of being kept.
enum class Recompute : uint8_t {
  none,
  early,   ///< inside the blocks of the first two stages, which hold the most for the least work
  blocks,  ///< inside every block, and the towers of a dense head
  stages,  ///< and between the blocks of a stage too
};

/// Of the activations in convolutions and fully connected layers. Weights, gradients, boxes and losses are fp32.
enum class Precision : uint8_t { fp32, fp16, bf16 };

constexpr std::array<std::string_view, 3> precision_names{"fp32", "fp16", "bf16"};
constexpr std::string_view name_of(Precision precision) { return precision_names.at(static_cast<size_t>(precision)); }

/// Which of a device's forms of attention LibTorch may choose from.
enum class AttentionBackend : uint8_t {
  any,
  without_cudnn,  ///< cuDNN's is compiled at run time, so it needs more of an installation than the others
  math,           ///< matrix products and a softmax, with no fused kernel
};

/// How a model runs. No choice here changes a result beyond rounding.
struct Execution {
  Kernels kernels = Kernels::tuned;
  Recompute recompute = Recompute::none;
  bool fixed_calls = false;  ///< for export: the same calls for every image and canvas, with no look at any value
  Precision precision = Precision::fp32;
  bool fixed_shapes = false;  ///< for the fixed profile, where no more than `most_ranked` values may be ranked
  AttentionBackend attention = AttentionBackend::any;
  bool cudnn = true;  ///< this and `attention` hold for the whole process, from use_backends on

  bool operator==(const Execution&) const = default;
};

/// TensorRT's limit for TopK.
constexpr int64_t most_ranked = 3839;

}  // namespace lanner
