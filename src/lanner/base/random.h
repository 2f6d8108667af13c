#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace lanner {

/// The SplitMix64 output function: a bijection whose results look independent for neighbouring inputs.
constexpr uint64_t scramble(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A stream of random numbers that depends on its key alone, and is the same with every compiler.
class Random {
 public:
  constexpr Random(uint64_t seed, uint64_t position, std::string_view purpose)
      : key_(scramble(scramble(seed) ^ position)) {
    for (const char letter : purpose) key_ = scramble(key_ ^ static_cast<unsigned char>(letter));
  }

  constexpr uint64_t key() const { return key_; }
  /// The stream's `index`th number, without advancing.
  constexpr uint64_t at(uint64_t index) const { return scramble(key_ ^ scramble(index)); }
  constexpr uint64_t next() { return at(drawn_++); }

  /// In [low, high).
  constexpr double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }
  /// In [0, count); count > 0.
  constexpr int64_t below(int64_t count) { return static_cast<int64_t>(next() % static_cast<uint64_t>(count)); }
  constexpr bool chance(double probability) { return uniform() < probability; }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (auto i = static_cast<int64_t>(items.size()); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

  /// Keeps the `count` items whose ids have the smallest random numbers, in the order of those.
  template <typename T, typename IdOf>
  void keep_some(std::vector<T>& items, size_t count, IdOf id_of) const {
    std::ranges::stable_sort(items, {}, [&](const T& item) { return at(id_of(item)); });
    if (items.size() > count) items.resize(count);
  }

 private:
  uint64_t key_;
  uint64_t drawn_ = 0;
};

}  // namespace lanner
