#pragma once

#include <chrono>

namespace lanner {

class Stopwatch {
 public:
  Stopwatch() = default;
  /// `elapsed_seconds` is what it shows at first.
  explicit Stopwatch(double elapsed_seconds) : head_start_(elapsed_seconds) {}

  double seconds() const { return head_start_ + std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  double head_start_ = 0;
  Clock::time_point start_ = Clock::now();
};

}  // namespace lanner
