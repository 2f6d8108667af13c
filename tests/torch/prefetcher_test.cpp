#include "lanner/inference/prefetcher.h"

#include <gtest/gtest.h>

#include <atomic>

#include "lanner/base/random.h"

namespace lanner {
namespace {

TEST(Prefetcher, KeepsOrderAndItsByteLimitAndPassesErrorsOn) {
  for (const int workers : {0, 1, 16}) {
    std::atomic<int> running = 0;
    std::atomic<bool> too_many = false;
    const auto source = [&, index = 0]() mutable -> std::optional<Prefetcher<int>::Request> {
      return {{index == 20 ? 5000 : 300, 10, [&, number = index++] {
                 if (++running > 3) too_many = true;
                 std::this_thread::sleep_for(std::chrono::microseconds(scramble(number) % 800));
                 --running;
                 if (number == 30) throw std::runtime_error("broken");
                 return number;
               }}};
    };
    Prefetcher<int> prefetcher(source, {workers, 32, 1000});
    for (int i = 0; i < 60; ++i) {
      if (i == 30) {
        EXPECT_THROW(prefetcher.next(), std::runtime_error);
      } else {
        EXPECT_EQ(prefetcher.next(), i);
      }
    }
    EXPECT_FALSE(too_many);
  }
}

}  // namespace
}  // namespace lanner
