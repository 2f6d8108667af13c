#include "lanner/ops/draws.h"

#include <limits>

namespace lanner {
namespace {

/// Tensors have only signed numbers, whose shift would bring in the sign.
Tensor shifted_right(const Tensor& bits, int places) {
  return bits.bitwise_right_shift(places).bitwise_and_(static_cast<int64_t>(UINT64_MAX >> places));
}

Tensor scrambled(const Tensor& numbers) {
  Tensor x = numbers + static_cast<int64_t>(0x9e3779b97f4a7c15);
  x = shifted_right(x, 30).bitwise_xor_(x).mul_(static_cast<int64_t>(0xbf58476d1ce4e5b9));
  x = shifted_right(x, 27).bitwise_xor_(x).mul_(static_cast<int64_t>(0x94d049bb133111eb));
  return shifted_right(x, 31).bitwise_xor_(x);
}

}  // namespace

Tensor tickets_of(const std::vector<Random>& streams, const Tensor& ids) {
  std::vector<int64_t> keys;
  for (const Random& stream : streams) keys.push_back(static_cast<int64_t>(stream.key()));
  return shifted_right(scrambled(scrambled(ids).bitwise_xor_(upload(keys, ids.device(), {-1, 1}))), 1);
}

Kept draw_smallest(const Tensor& tickets, const Tensor& eligible, int64_t count) {
  constexpr int64_t never = std::numeric_limits<int64_t>::max();
  const auto [smallest, indices] = tickets.masked_fill(eligible.logical_not(), never).topk(count, 1, false);
  return {indices, smallest.lt(never)};
}

}  // namespace lanner
