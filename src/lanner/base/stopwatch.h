#pragma once

#include <chrono>

namespace lanner {

class Stopwatch {
 public:
  /// `elapsed_seconds` is what it shows at first.
  explicit Stopwatch(double elapsed_seconds = 0) : head_start_(elapsed_seconds) {}

  double seconds() const { return head_start_ + std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  double head_start_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace lanner
