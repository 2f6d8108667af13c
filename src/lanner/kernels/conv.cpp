#include "lanner/kernels/conv.h"

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {

const ConvAlgorithm& choose_algorithm(const Convolution& conv) {
  const ImageShape& input = conv.input;
  const auto suits = [](int64_t channels) { return channels >= 32 && channels % channel_multiple == 0; };
  if (conv.kernel != 3 || conv.stride != 1 || !suits(input.channels) || !suits(conv.out_channels)) {
    return direct_algorithm;
  }
  // Multiplications per pair of channels. Transforming the weights costs about as much as a dozen tiles.
  const int64_t tiles = input.batch * divide_up(input.height, 4) * divide_up(input.width, 4);
  return 36 * (tiles + 12) < 9 * input.pixels() ? winograd_algorithm : direct_algorithm;
}

}  // namespace lanner::kernels
